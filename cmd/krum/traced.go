package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"krum/internal/gocmd"
	"krum/internal/instrument"
	"krum/internal/source"
)

func init() { commands = append(commands, runCommand, buildCommand, testCommand) }

const tracedHelp = `
It takes the go command's flags, and these:

  --no-probes            carry the index of the code, but trace nothing
  --target GOOS/GOARCH   build for another system

No file of yours is changed. A traced job runs again only after a change to
something that it entered or read.`

// goCommand makes a command that stands in for one of the go command's.
func goCommand(use, short, example string, run func(*tracedBuild) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Long: short + "." + tracedHelp, Example: example, DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 && slices.Contains([]string{"-h", "-help", "--help"}, args[0]) {
				return cmd.Help()
			}
			b, err := newTracedBuild(cmd, cmd.Name(), args)
			if err != nil {
				return err
			}
			defer b.close()
			return run(b)
		},
	}
}

func runCommand() *cobra.Command {
	return goCommand("run [build flags] PKG [args]", "Compile and run a program with tracing, as go run does",
		"  go tool krum run ./examples/byzantine\n  go tool krum run -race . -seeds 10", (*tracedBuild).run)
}

func buildCommand() *cobra.Command {
	return goCommand("build [build flags] [PKG...]", "Compile a traced program that needs neither its source nor Go, as go build does",
		"  go tool krum build -o study .\n  go tool krum build --target linux/arm64 -o study .", (*tracedBuild).compile)
}

func testCommand() *cobra.Command {
	return goCommand("test [flags] [PKG...]", "Test packages with tracing, as go test does",
		"  go tool krum test ./...\n  go tool krum test -run TestStudy -v .", (*tracedBuild).test)
}

// A tracedBuild is one command line's worth of builds.
type tracedBuild struct {
	*goArgs
	*supervisor
	goCmd gocmd.Go
	temp  string
}

func newTracedBuild(cmd *cobra.Command, verb string, args []string) (*tracedBuild, error) {
	g, err := parseGoArgs(verb, args)
	if err != nil {
		return nil, err
	}
	b := &tracedBuild{goArgs: g, goCmd: gocmd.Go{Dir: g.dir, Env: g.env, Flags: g.build}}
	if g.ldflags == "" {
		defaults, _ := b.goCmd.Getenv("GOFLAGS")
		for _, flag := range gocmd.Split(defaults) {
			if value, ok := strings.CutPrefix(strings.TrimLeft(flag, "-"), "ldflags="); ok {
				g.ldflags = value
			}
		}
	}
	if b.temp, err = os.MkdirTemp("", "krum-build-"); err != nil {
		return nil, err
	}
	b.supervisor = supervise(cmd)
	return b, nil
}

func (b *tracedBuild) close() {
	b.release()
	_ = os.RemoveAll(b.temp)
}

// goWithOverlay runs "go verb" on one program, traced if it uses krum, and
// then checks that its source stood still.
func (b *tracedBuild) goWithOverlay(verb string, target []string, flags ...string) error {
	cfg := source.Config{Go: b.goCmd, Target: target, Test: verb == "test", Ldflags: b.ldflags}
	var overlay *instrument.Overlay
	p, err := source.Load(cfg)
	if err == nil && p.LinksLibrary() {
		overlay, err = instrument.Write(b.temp, p, cfg, !b.noProbes)
	}
	if stopped := b.interruption(); stopped != nil {
		return stopped
	}
	if err != nil && !errors.Is(err, source.ErrNoProgram) {
		// The go command explains a mistake in the source best, and in its own words.
		check := []string{"-o", os.DevNull}
		if verb == "test" {
			check = append(check, "-c")
		}
		if status := b.wait(b.goCmd.Command(verb, append(check, target...)...)); status != nil {
			return status
		}
		return fmt.Errorf("cannot trace %s: %w", strings.Join(target, " "), err)
	}
	if overlay != nil {
		flags = append(flags, "-overlay="+overlay.File)
		if verb == "test" {
			flags = append([]string{"-count=1"}, flags...) // The cache of test results needs the hook on reads for itself.
		}
		if b.namesFiles() {
			target = append(slices.Clone(target), filepath.Join(filepath.Dir(target[0]), filepath.Base(overlay.Extra[0])))
		}
	}
	if verb == "test" {
		target = append(target, b.rest...)
	}
	if err := b.wait(b.goCmd.Command(verb, append(flags, target...)...)); err != nil || overlay == nil || verb == "test" {
		return err
	}
	return p.Unchanged()
}

// programs returns each package that the command line names.
func (b *tracedBuild) programs() ([][]string, error) {
	if b.namesFiles() || len(b.packages) == 1 && !strings.Contains(b.packages[0], "...") {
		return [][]string{b.packages}, nil
	}
	listed, err := b.goCmd.List(append([]string{"-e"}, b.packages...)...)
	var targets [][]string
	for _, l := range listed {
		targets = append(targets, []string{l.ImportPath})
	}
	return targets, err
}

func (b *tracedBuild) compile() error {
	targets, err := b.programs()
	flags := b.other
	switch {
	case len(targets) > 1 && b.output == "":
		return b.wait(b.goCmd.Command("build", append(flags, b.packages...)...)) // which keeps no executable
	case len(targets) > 1 && !isDir(b.path(b.output)) && !strings.HasSuffix(b.output, "/"):
		return usagef("-o %s must be a directory, since there are several packages", b.output)
	case b.output != "":
		flags = append(flags, "-o", b.output)
	}
	for _, target := range targets {
		if listed, _ := b.goCmd.List(target...); len(targets) == 1 || len(listed) == 1 && listed[0].Name == "main" {
			err = errors.Join(err, b.goWithOverlay("build", target, flags...))
		}
	}
	return err
}

func (b *tracedBuild) test() error {
	targets, err := b.programs()
	flags := b.other
	if b.output != "" {
		flags = append(flags, "-o", b.output)
	}
	for _, target := range targets {
		if failed := b.goWithOverlay("test", target, flags...); err == nil {
			err = failed
		}
		if stopped := b.interruption(); stopped != nil {
			return stopped
		}
	}
	return err
}

// path resolves a name as the go command does under -C.
func (b *tracedBuild) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(b.dir, name)
}
