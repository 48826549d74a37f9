package source

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"krum/internal/filehash"
	"krum/internal/gocmd"
	"krum/internal/index"
	"krum/internal/program"
)

// Running returns the index of the running executable, from the cache or else
// from its source. It fails unless that source is proven to be the executable's.
func Running() (*index.Index, error) {
	exe, err := gocmd.Executable()
	if err != nil {
		return nil, err
	}
	id, err := gocmd.ReadBuildID(exe)
	if err != nil {
		return nil, err
	}
	var entry string
	if dir := gocmd.CacheDir(); dir != "" {
		entry = filepath.Join(dir, "index", filehash.Bytes([]byte(id))[:32])
		if x := readCached(entry); x != nil {
			return x, nil
		}
	}
	cfg, targets, err := configOf(program.Build(), program.MainFile())
	var x *index.Index
	for _, cfg.Target = range targets {
		if x, err = proven(cfg, exe, id); err == nil {
			break
		}
	}
	if err != nil {
		return nil, firstLine(err)
	}
	if data, err := x.Encode(); err == nil && entry != "" {
		const days = 30
		gocmd.Trim(filepath.Dir(entry), days)
		_ = gocmd.WriteAtomic(entry, append([]byte(filehash.Bytes(data)), data...), 0o600) // Without it, the next run only takes longer.
	}
	return x, nil
}

func proven(cfg Config, exe string, id gocmd.BuildID) (x *index.Index, err error) {
	p, err := Load(cfg)
	if err != nil {
		return nil, err
	}
	var analysis errgroup.Group
	analysis.Go(func() (err error) { x, _, err = p.Index(false); return err })
	err = cmp.Or(p.prove(exe, id), analysis.Wait(), p.Unchanged())
	return x, err
}

func firstLine(err error) error {
	text, _, _ := strings.Cut(err.Error(), "\n")
	return errors.New(text)
}

func readCached(entry string) *index.Index {
	const digits = 64
	data, err := os.ReadFile(entry)
	if err != nil || len(data) < digits || string(data[:digits]) != filehash.Bytes(data[digits:]) {
		return nil
	}
	x, err := index.Decode(bytes.NewReader(data[digits:]))
	if err != nil {
		return nil
	}
	gocmd.Touch(entry)
	return x
}

// configOf recovers from an executable how it was built, and from where. It
// returns the targets that the go command may have been given.
func configOf(info *debug.BuildInfo, mainFile string) (cfg Config, targets [][]string, err error) {
	cfg.Go.Flags = []string{"-buildvcs=false", "-trimpath=false", "-race=false", "-tags="}
	for _, s := range info.Settings {
		switch {
		case s.Key == "vcs":
			cfg.Go.Flags[0] = "-buildvcs=true"
		case s.Key == "-buildmode" && s.Value == "exe", s.Key == "-compiler", s.Key == "-pgo" && filepath.Base(s.Value) == "default.pgo":
		case strings.HasPrefix(s.Key, "-"):
			cfg.Go.Flags = append(cfg.Go.Flags, s.Key+"="+s.Value)
		case s.Key == strings.ToUpper(s.Key):
			cfg.Go.Env = append(cfg.Go.Env, s.Key+"="+s.Value)
		}
		if s.Key == "-ldflags" {
			cfg.Ldflags = s.Value
		}
	}
	if cfg.Go.Dir, err = os.Getwd(); err != nil {
		return cfg, nil, err
	}
	if targets = [][]string{{info.Path}}; info.Path == program.FileList {
		targets = program.FileLists()
	}
	if filepath.IsAbs(mainFile) {
		cfg.Go.Dir = filepath.Dir(mainFile)
	} else if exe, err := os.Executable(); err == nil && info.Path != program.FileList {
		// -trimpath leaves no directory. The executable often lies in its module.
		if _, here := program.Module(cfg.Go.Dir); here != info.Main.Path {
			if root, module := program.Module(filepath.Dir(exe)); module == info.Main.Path {
				cfg.Go.Dir = root
			}
		}
	}
	if _, err := os.Stat(cfg.Go.Dir); err != nil || len(targets) == 0 {
		return cfg, nil, errors.New("its source was not found")
	}
	return cfg, targets, nil
}

var errMismatch = errors.New("the source has changed since it was built")

// prove has the toolchain build the source, and compares the result with the executable.
func (p *Program) prove(exe string, id gocmd.BuildID) error {
	temp, err := os.MkdirTemp("", "krum-proof-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(temp) }()
	ways := []func(exe, temp string) (gocmd.BuildID, error){p.asBuilt, p.asRun, p.asStamped}
	if name, _ := os.Executable(); program.IsTemporary(name) {
		ways[0], ways[1] = ways[1], ways[0]
	}
	if p.cfg.Go.Flags[0] != "-buildvcs=true" {
		ways = ways[:2]
	}
	for _, way := range ways {
		built, err := way(exe, temp)
		if err == nil && built.Content() == id.Content() {
			return nil
		} else if _, refused := errors.AsType[*gocmd.Error](err); err != nil && !refused {
			return err
		}
	}
	return errMismatch
}

// asRun returns the ID of what "go run" would run, which has no debugging information.
func (p *Program) asRun(_, _ string) (gocmd.BuildID, error) {
	out, err := p.cfg.Go.Output("run", append([]string{"-exec", "go tool buildid"}, p.cfg.Target...)...)
	return gocmd.BuildID(bytes.TrimSpace(out)), err
}

// asBuilt builds over a copy of the executable, which the go command leaves alone if it is up to date.
func (p *Program) asBuilt(exe, temp string) (gocmd.BuildID, error) {
	data, err := os.ReadFile(exe)
	if err == nil {
		err = os.WriteFile(filepath.Join(temp, "built"), data, 0o700)
	}
	if err != nil {
		return "", err
	}
	return p.build(filepath.Join(temp, "built"))
}

func (p *Program) build(out string, flags ...string) (gocmd.BuildID, error) {
	if _, err := p.cfg.Go.Output("build", slices.Concat(flags, []string{"-o", out}, p.cfg.Target)...); err != nil {
		return "", err
	}
	return gocmd.ReadBuildID(out)
}

// asStamped links with the executable's own build information, since a commit
// or an untracked file changes the stamp of the repository's state.
func (p *Program) asStamped(exe, temp string) (gocmd.BuildID, error) {
	cfg := p.cfg
	cfg.Go.Flags = append(slices.Clone(cfg.Go.Flags), "-buildvcs=false")
	listed, err := cfg.list("-export")
	if err != nil {
		return "", err
	}
	var text []byte
	for _, l := range listed {
		if l.Export != "" {
			text = fmt.Appendf(text, "packagefile %s=%s\n", l.Path(), l.Export)
		}
	}
	data, err := os.ReadFile(exe)
	if err != nil {
		return "", err
	}
	// The go command puts 16 bytes on either side of the information.
	const mark = 16
	info := *program.Build()
	info.GoVersion = ""
	at := bytes.Index(data, []byte(info.String()))
	if at < mark {
		return "", errMismatch
	}
	text = fmt.Appendf(text, "modinfo %s\n", strconv.Quote(string(data[at-mark:at+len(info.String())+mark])))
	file := filepath.Join(temp, "importcfg")
	if err := os.WriteFile(file, text, 0o600); err != nil {
		return "", err
	}
	return p.build(filepath.Join(temp, "stamped"), "-buildvcs=false", fmt.Sprintf("-ldflags=%s -importcfg '%s'", p.cfg.Ldflags, file))
}
