// Package instrument prepares a traced build: an overlay for the go command,
// in which a program's files have probes and its main package has the index.
package instrument

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"krum/internal/filehash"
	"krum/internal/source"
)

// An Overlay is the files of one traced build.
type Overlay struct {
	File  string   // for the go command's -overlay flag
	Extra []string // the files to add to a program that is named by its files

	dir     string
	replace map[string]string
}

// generated is the name of the file that each probed package gains.
const generated = "krum_probes"

// Write puts an overlay in dir. The program's Go files are compiled as they
// were read, whatever happens to them meanwhile.
func Write(dir string, p *source.Program, cfg source.Config, withProbes bool) (*Overlay, error) {
	x, packages, err := p.Index(withProbes)
	if err != nil {
		return nil, err
	}
	encoded, err := x.Encode()
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for name, f := range p.Files {
		if filepath.Ext(name) == ".go" && !f.Frozen {
			files[name] = f.Data
		}
	}
	o := &Overlay{File: filepath.Join(dir, "overlay.json"), dir: dir, replace: map[string]string{}}
	for _, k := range packages {
		addProbes(files, k.Sites)
		text := fmt.Appendf(nil, "package %s\n\nimport _ \"unsafe\"\n", k.Name)
		if len(k.Sites) > 0 {
			text = fmt.Appendf(text, "\n//go:linkname _krumFlags %s\nvar _krumFlags [%d]uint32\n", flagsSymbol(k), len(k.Sites))
		}
		name := filepath.Join(k.Dir, generated+k.Suffix)
		if k.Main {
			text = appendCarried(text, encoded, packages, withProbes, withProbes && hasHook(cfg))
			o.Extra = append(o.Extra, name)
		}
		files[name] = text
	}
	for name, data := range files {
		o.replace[name] = filepath.Join(dir, fmt.Sprint(len(o.replace), "-", filepath.Base(name)))
		if err := os.WriteFile(o.replace[name], data, 0o600); err != nil {
			return nil, err
		}
	}
	data, err := json.Marshal(struct{ Replace map[string]string }{o.replace})
	if err != nil {
		return nil, err
	}
	return o, os.WriteFile(o.File, data, 0o600)
}

// flagsSymbol names a package's flags for the linker. Each package numbers its
// own, so that an edit to one leaves the others in the build cache.
func flagsSymbol(k source.Probes) string {
	return "krum/internal/probe.flags" + filehash.Bytes([]byte(k.Path))[:16]
}

// addProbes inserts text only within lines, so every line keeps its number.
func addProbes(files map[string][]byte, sites []source.Site) {
	type insertion struct {
		offset int
		text   string
	}
	byFile := map[string][]insertion{}
	for i, s := range sites {
		if byFile[s.File] == nil {
			byFile[s.File] = []insertion{{s.Clause, `; import _krum "sync/atomic"`}}
		}
		probe := fmt.Sprintf("if _krum.LoadUint32(&_krumFlags[%[1]d]) == 0 { _krum.StoreUint32(&_krumFlags[%[1]d], 1) };", i)
		byFile[s.File] = append(byFile[s.File], insertion{s.Offset, probe})
	}
	for file, insertions := range byFile {
		slices.SortFunc(insertions, func(a, b insertion) int { return cmp.Compare(a.offset, b.offset) })
		var text []byte
		done := 0
		for _, in := range insertions {
			text, done = append(append(text, files[file][done:in.offset]...), in.text...), in.offset
		}
		files[file] = append(text, files[file][done:]...)
	}
}

// appendCarried defines variables that other packages leave zero. The linker
// prefers a definition with content, so they hold before anything is initialised.
func appendCarried(text, index []byte, packages []source.Probes, traced, hooked bool) []byte {
	var groups []byte
	for i, k := range packages {
		if len(k.Sites) == 0 {
			continue
		}
		flags := "_krumFlags"
		if !k.Main {
			flags += strconv.Itoa(i)
			text = fmt.Appendf(text, "\n//go:linkname %[1]s %[2]s\nvar %[1]s [%[3]d]uint32\n", flags, flagsSymbol(k), len(k.Sites))
		}
		groups = fmt.Appendf(groups, "\t{%s[:], []int32{", flags)
		for _, s := range k.Sites {
			groups = fmt.Appendf(groups, "%d,", s.Node)
		}
		groups = append(groups, "}},\n"...)
	}
	const group = "[]struct{ flags []uint32; nodes []int32 }"
	text = fmt.Appendf(text, "\n//go:linkname _krumCarried krum/internal/probe.Carried\n"+
		"var _krumCarried = struct{ index string; traced, hooked bool; groups %[1]s }{%[2]q, %[3]t, %[4]t, %[1]s{\n%[5]s}}\n", group, index, traced, hooked, groups)
	if hooked {
		text = append(text, "\n//go:linkname _krumHook krum/internal/probe.Hook\nvar _krumHook interface{}\n"+
			"\n//go:linkname _krumLogger internal/testlog.logger\nvar _krumLogger = &_krumHook\n"...)
	}
	return text
}

// hasHook reports whether the toolchain's test log is the one that package probe can stand in for.
func hasHook(cfg source.Config) bool {
	root, _ := cfg.Go.Getenv("GOROOT")
	text, _ := os.ReadFile(filepath.Join(root, "src", "internal", "testlog", "log.go"))
	return bytes.Contains(text, []byte("\nvar logger atomic.Pointer[Interface]\n")) &&
		bytes.Contains(text, []byte("interface {\n\tGetenv(key string)\n\tStat(file string)\n\tOpen(file string)\n\tChdir(dir string)\n}"))
}
