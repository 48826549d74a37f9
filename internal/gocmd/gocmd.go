// Package gocmd runs the go command, and reads what it writes.
package gocmd

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
)

// A Go is the go command, with the settings of one build.
type Go struct {
	Dir   string
	Env   []string // added to the process's own
	Flags []string // build flags
}

// Command prepares "go verb", with the build flags and then args.
func (g Go) Command(verb string, args ...string) *exec.Cmd {
	cmd := exec.Command("go", slices.Concat([]string{verb}, g.Flags, args)...)
	cmd.Dir = g.Dir
	cmd.Env = append(cmd.Environ(), g.Env...)
	return cmd
}

// Output runs "go verb". An error holds what the command had to say.
func (g Go) Output(verb string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := g.Command(verb, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if said := strings.TrimSpace(stderr.String()); err != nil && said != "" {
		return nil, &Error{said}
	} else if err != nil {
		return nil, fmt.Errorf("go %s: %w", verb, err)
	}
	return out, nil
}

// An Error is the go command's own account of why it failed.
type Error struct{ Stderr string }

func (e *Error) Error() string { return e.Stderr }

// Getenv returns one of the go command's settings.
func (g Go) Getenv(name string) (string, error) {
	g.Flags = nil
	out, err := g.Output("env", name)
	return strings.TrimSpace(string(out)), err
}

// A Package is what "go list" says of one.
type Package struct {
	ImportPath, Name, Dir string
	Export                string // its compiled archive
	DefaultGODEBUG        string
	Standard, DepOnly     bool
	Module                *Module
	Imports               []string
	ImportMap             map[string]string

	GoFiles, CgoFiles, CompiledGoFiles               []string
	IgnoredGoFiles, TestGoFiles, XTestGoFiles        []string
	CFiles, CXXFiles, MFiles, HFiles, FFiles, SFiles []string
	SwigFiles, SwigCXXFiles, SysoFiles               []string
	EmbedFiles, TestEmbedFiles, XTestEmbedFiles      []string
	CgoCFLAGS, CgoCPPFLAGS, CgoCXXFLAGS, CgoLDFLAGS  []string
}

// A Module is the module of a listed package.
type Module struct {
	Path, Version, Dir, GoVersion string
	Main                          bool
	Replace                       *Module
}

// Path is the import path, without the mark of a variant that is compiled for a test.
func (p *Package) Path() string {
	path, _, _ := strings.Cut(p.ImportPath, " ")
	return path
}

// List runs "go list". With -deps, a package follows those that it imports.
func (g Go) List(args ...string) ([]*Package, error) {
	var fields []string
	for f := range reflect.TypeFor[Package]().Fields() {
		if f.Name != "CompiledGoFiles" || slices.Contains(args, "-compiled") {
			fields = append(fields, f.Name)
		}
	}
	out, err := g.Output("list", append([]string{"-json=" + strings.Join(fields, ",")}, args...)...)
	var packages []*Package
	for dec := json.NewDecoder(bytes.NewReader(out)); err == nil && dec.More(); {
		p := new(Package)
		packages, err = append(packages, p), dec.Decode(p)
	}
	return packages, err
}

// Split divides a list of flags as the go command does: at spaces, except
// within quotes that open a field.
func Split(flags string) []string {
	const space = " \t\r\n"
	var fields []string
	for flags = strings.TrimLeft(flags, space); flags != ""; flags = strings.TrimLeft(flags, space) {
		var field string
		if quote := flags[:1]; quote == `"` || quote == "'" {
			field, flags, _ = strings.Cut(flags[1:], quote)
		} else if end := strings.IndexAny(flags, space); end >= 0 {
			field, flags = flags[:end], flags[end:]
		} else {
			field, flags = flags, ""
		}
		fields = append(fields, field)
	}
	return fields
}

// Executable returns a path at which the running program can be read, even if
// another has since taken its name.
func Executable() (string, error) {
	const self = "/proc/self/exe"
	if _, err := os.Stat(self); err == nil {
		return self, nil
	}
	return os.Executable()
}
