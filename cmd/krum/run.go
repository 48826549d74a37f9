package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"krum/internal/filehash"
	"krum/internal/gocmd"
	"krum/internal/source"
)

func (b *tracedBuild) run() error {
	exe, err := b.executable()
	if err != nil {
		return err
	}
	return b.wait(b.program(exe))
}

// program prepares to run an executable with the command line's arguments.
func (b *tracedBuild) program(exe string) *exec.Cmd {
	line := append([]string{exe}, b.rest...)
	if i := slices.IndexFunc(b.other, isExecFlag); i >= 0 {
		_, wrapper, _ := strings.Cut(b.other[i], "=")
		line = append(gocmd.Split(wrapper), line...)
	}
	cmd := exec.Command(line[0], line[1:]...)
	cmd.Dir = b.dir
	return cmd
}

func isExecFlag(flag string) bool { return strings.HasPrefix(strings.TrimLeft(flag, "-"), "exec=") }

// executable builds the program, unless the cache has it from the same source.
func (b *tracedBuild) executable() (string, error) {
	flags := append(slices.DeleteFunc(slices.Clone(b.other), isExecFlag), "-buildvcs=false") // as go run does
	name, identity, err := b.identify()
	if err != nil {
		return "", err
	}
	built := filepath.Join(b.temp, "exe", name)
	cached := filepath.Join(gocmd.CacheDir(), "run", identity, name)
	usable := identity != "" && gocmd.CacheDir() != "" && len(flags) == 1
	if _, err := os.Stat(cached); err == nil && usable {
		gocmd.Touch(filepath.Dir(cached))
		return cached, nil
	}
	if err := b.goWithOverlay("build", b.packages, append(flags, "-o", built)...); err != nil {
		return "", err
	}
	if _, after, _ := b.identify(); usable && after == identity {
		const days = 3
		gocmd.Trim(filepath.Dir(filepath.Dir(cached)), days)
		if data, err := os.ReadFile(built); err == nil {
			_ = gocmd.WriteAtomic(cached, data, 0o700) // Without it, the next run only takes longer.
		}
	}
	return built, nil
}

// identify returns the name of the program's executable, and a hash of all that
// goes into it. The hash is empty if the go command has a mistake to report.
func (b *tracedBuild) identify() (name, identity string, err error) {
	cfg := source.Config{Go: b.goCmd, Target: b.packages}
	settings := make(chan []byte, 1)
	go func() {
		out, _ := gocmd.Go{Dir: b.dir, Env: b.env}.Output("env")
		settings <- out
	}()
	p, err := source.Load(cfg)
	if errors.Is(err, source.ErrNoProgram) {
		return "", "", fmt.Errorf("%s is not a main package", strings.Join(b.packages, " "))
	}
	name = strings.TrimSuffix(filepath.Base(b.packages[0]), ".go")
	if err == nil && !b.namesFiles() {
		name = filepath.Base(p.Listed[len(p.Listed)-1].Dir)
	}
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	self, selfErr := gocmd.Executable()
	tool, toolErr := gocmd.ReadBuildID(self)
	if cmp.Or(err, selfErr, toolErr) != nil || slices.Contains(b.build, "-a") {
		return name, "", nil
	}
	text := fmt.Appendf(nil, "%s %q %q %t %s\n", tool, b.build, b.packages, b.noProbes, p.Stamp())
	for line := range strings.Lines(string(<-settings)) {
		if !strings.Contains(line, "GOGCCFLAGS") { // which names a temporary directory
			text = append(text, line...)
		}
	}
	return name, filehash.Bytes(text)[:32], nil
}
