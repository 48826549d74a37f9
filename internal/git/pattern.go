package git

import (
	"slices"
	"strings"
)

// A pattern selects paths as gitignore(5) describes.
//
// go-git's matcher is not used, because it misreads "[!a]", "dir/**" and a
// "**" that has to backtrack, and lets "!dir" re-include the files below it.
type pattern struct {
	dir      string // where it was written: "" or "dir/"
	glob     string
	negated  bool
	dirOnly  bool
	anchored bool // matches the path from dir, not only the last name
}

func newPattern(dir, glob string) pattern {
	p := pattern{dir: dir}
	glob, p.dirOnly = strings.CutSuffix(glob, "/")
	p.anchored = strings.Contains(glob, "/")
	p.glob = strings.TrimPrefix(glob, "/")
	return p
}

// matches reports whether p selects a path, which must be below p.dir.
func (p *pattern) matches(path string, isDir bool) bool {
	if p.dirOnly && !isDir {
		return false
	}
	if p.anchored {
		return matchPath(p.glob, path[len(p.dir):])
	}
	return matchName(p.glob, path[strings.LastIndexByte(path, '/')+1:])
}

// appendIgnores adds the patterns of dir's ignore file to a copy of patterns.
func appendIgnores(patterns []pattern, dir, text string) []pattern {
	patterns = slices.Clip(patterns)
	for line := range strings.SplitSeq(text, "\n") {
		glob := strings.TrimRight(line, " ")
		if backslashes := len(glob) - len(strings.TrimRight(glob, `\`)); backslashes%2 == 1 && glob != line {
			glob += " " // It was escaped.
		}
		if glob == "" || glob[0] == '#' {
			continue
		}
		glob, negated := strings.CutPrefix(glob, "!")
		p := newPattern(dir, glob)
		p.negated = negated
		patterns = append(patterns, p)
	}
	return patterns
}

// ignores reports whether the last pattern to match a path excludes it.
func ignores(patterns []pattern, path string, isDir bool) bool {
	for i := len(patterns) - 1; i >= 0; i-- {
		if patterns[i].matches(path, isDir) {
			return !patterns[i].negated
		}
	}
	return false
}

// matchPath matches name by name, with "**" standing for any number of them.
func matchPath(glob, path string) bool {
	first, globRest, globMore := strings.Cut(glob, "/")
	name, pathRest, pathMore := strings.Cut(path, "/")
	if len(first) >= 2 && strings.Trim(first, "*") == "" {
		return !globMore || matchPath(globRest, path) || pathMore && matchPath(glob, pathRest)
	}
	return globMore == pathMore && matchName(first, name) && (!globMore || matchPath(globRest, pathRest))
}

// matchName matches one name. Like git, it compares bytes, not characters.
func matchName(glob, name string) bool {
	g, n := 0, 0
	starG, starN := -1, 0 // where to resume if the last star must take more
	for n < len(name) {
		if g < len(glob) && glob[g] == '*' {
			g++
			starG, starN = g, n
		} else if width := matchByte(glob[g:], name[n]); width > 0 {
			g, n = g+width, n+1
		} else if starG >= 0 {
			starN++
			g, n = starG, starN
		} else {
			return false
		}
	}
	return strings.Trim(glob[g:], "*") == ""
}

// matchByte returns the length of glob's first term if it matches c, or else 0.
func matchByte(glob string, c byte) int {
	switch {
	case glob == "":
	case glob[0] == '[':
		return matchSet(glob, c)
	case glob[0] == '\\':
		if len(glob) > 1 && glob[1] == c {
			return 2
		}
	case glob[0] == '?' || glob[0] == c:
		return 1
	}
	return 0
}

// matchSet is matchByte for a term in brackets. A malformed one matches nothing.
func matchSet(glob string, c byte) int {
	i := 1
	negated := i < len(glob) && (glob[i] == '!' || glob[i] == '^')
	if negated {
		i++
	}
	next := func() byte {
		if glob[i] == '\\' && i+1 < len(glob) {
			i++
		}
		i++
		return glob[i-1]
	}
	found := false
	for start := i; i < len(glob); {
		if glob[i] == ']' && i > start {
			if found == negated {
				return 0
			}
			return i + 1
		}
		if rest, ok := strings.CutPrefix(glob[i:], "[:"); ok {
			if class, _, closed := strings.Cut(rest, "]"); closed && strings.HasSuffix(class, ":") {
				ranges, ok := characterClasses[strings.TrimSuffix(class, ":")]
				if !ok {
					return 0
				}
				for ; ranges != ""; ranges = ranges[2:] {
					found = found || ranges[0] <= c && c <= ranges[1]
				}
				i += len("[:") + len(class) + len("]")
				continue
			}
		}
		low := next()
		high := low
		if i+1 < len(glob) && glob[i] == '-' && glob[i+1] != ']' {
			i++
			high = next()
		}
		found = found || c == low || low <= c && c <= high
	}
	return 0
}

// characterClasses holds each POSIX class as pairs of first and last bytes.
var characterClasses = map[string]string{
	"alnum": "09AZaz", "alpha": "AZaz", "blank": "  \t\t", "cntrl": "\x00\x1f\x7f\x7f",
	"digit": "09", "graph": "!~", "lower": "az", "print": " ~",
	"punct": "!/:@[`{~", "space": "  \t\n\r\r", "upper": "AZ", "xdigit": "09AFaf",
}
