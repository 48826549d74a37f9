package git

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// The states of an attribute that has no value. A value holds no space.
const (
	unspecified = ""
	set         = " set"
	unset       = " unset"
)

// An attributeLine gives attributes to a pattern, or defines a macro.
type attributeLine struct {
	pattern pattern
	macro   string
	attrs   []string // as written: "text", "-text", "!text" or "eol=lf"
}

// attributes returns those of a tracked file, as gitattributes(5) defines them.
func (w *walker) attributes(path string) (map[string]string, error) {
	type source struct {
		dir, file string
		inTree    bool
	}
	sources := []source{
		{"", w.repo.userSetting("core.attributesfile", "attributes"), false},
		{"", filepath.Join(w.repo.root, ".gitattributes"), true},
	}
	for i := range len(path) {
		if path[i] == '/' {
			sources = append(sources, source{path[:i+1], filepath.Join(w.repo.root, path[:i], ".gitattributes"), true})
		}
	}
	sources = append(sources, source{"", filepath.Join(w.repo.commonDir, "info", "attributes"), false})

	macros := map[string][]string{"binary": {"-diff", "-merge", "-text"}}
	var matched []string // weakest first
	for _, s := range sources {
		lines, ok := w.attributeFiles[s.file]
		if !ok {
			text, err := readOptional(s.file)
			if err == nil && text == "" && s.inTree {
				text, err = w.readSparse(s.dir + ".gitattributes")
			}
			if err != nil {
				return nil, err
			}
			lines = parseAttributes(w.fold(s.dir), w.fold(text))
			w.attributeFiles[s.file] = lines
		}
		for _, line := range lines {
			if line.macro != "" {
				macros[line.macro] = line.attrs
			} else if line.pattern.matches(w.fold(path), false) {
				matched = append(matched, line.attrs...)
			}
		}
	}
	values := map[string]string{}
	assign(values, matched, macros)
	return values, nil
}

// assign gives each attribute that has no state yet its last one in attrs.
func assign(values map[string]string, attrs []string, macros map[string][]string) {
	for _, attr := range slices.Backward(attrs) {
		name, value, hasValue := strings.Cut(attr, "=")
		switch {
		case attr[0] == '-':
			name, value = name[1:], unset
		case attr[0] == '!':
			name, value = name[1:], unspecified
		case !hasValue:
			value = set
		}
		if _, ok := values[name]; ok {
			continue
		}
		values[name] = value
		if value == set {
			assign(values, macros[name], macros)
		}
	}
}

// parseAttributes reads the attributes file of dir ("" or "dir/").
func parseAttributes(dir, text string) []attributeLine {
	var lines []attributeLine
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' || line[0] == '!' {
			continue
		}
		fields := strings.Fields(line)
		glob, attrs := fields[0], fields[1:]
		if quoted, err := strconv.QuotedPrefix(line); err == nil && line[0] == '"' {
			glob, _ = strconv.Unquote(quoted) // QuotedPrefix has checked it
			attrs = strings.Fields(line[len(quoted):])
		}
		if macro, ok := strings.CutPrefix(glob, "[attr]"); !ok {
			lines = append(lines, attributeLine{pattern: newPattern(dir, glob), attrs: attrs})
		} else if dir == "" { // Only top-level files may define macros.
			lines = append(lines, attributeLine{macro: macro, attrs: attrs})
		}
	}
	return lines
}
