package krum

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"krum/internal/index"
	"krum/internal/lazy"
	"krum/internal/program"
)

// A readSet is what the source shows of a job's reads.
type readSet struct {
	watched []watch
	doubts  []doubt
	ignored []string // the entries of Ignore that hide one of the reads
}

// A watch is a read under a constant name.
type watch struct {
	kind, name string // as of a witness
	when       index.When
	traceable  bool // a traced build sees the read itself
}

// A doubt is a read that keeps a job from being reused.
type doubt struct {
	text, fix string
	node      index.ID
	traceable bool
}

var witnessKinds = map[index.ReadKind]string{
	index.File: inputWitness, index.Handed: inputWitness, index.Listing: listingWitness,
	index.Stat: statWitness, index.Link: linkWitness, index.Env: envWitness,
}

func readsIn(x *index.Index, reach index.Set, opts *Options) (set readSet) {
	sizes := false
	for id := range reach.All() {
		for _, r := range x.Nodes[id].Reads {
			kind, constant := witnessKinds[r.Kind]
			entry := slices.IndexFunc(opts.Ignore, func(entry string) bool {
				return constant && matches(entry, r.Name) || !constant && (names(entry, r.In) || names(entry, x.Nodes[id].Name))
			})
			switch {
			case r.Kind == index.Sizes:
				sizes = true
			case entry >= 0:
				set.ignored = append(set.ignored, opts.Ignore[entry])
			case constant && !isPlumbing(kind, r.Name):
				set.watched = append(set.watched, watch{kind, r.Name, r.When, r.Kind != index.Handed && r.Kind != index.Link})
			case constant, r.Kind == index.ComputedFile && isBelowAny(r.Name, opts.Inputs):
			default:
				set.doubts = append(set.doubts, doubtOf(r, id))
			}
		}
	}
	for i, w := range set.watched {
		if sizes && w.kind == listingWitness {
			set.watched[i].kind = inputWitness
		}
	}
	return set
}

func doubtOf(r index.Read, node index.ID) doubt {
	in := shortName(r.In, program.MainPath())
	d := doubt{node: node, traceable: r.Kind != index.Unseen}
	what, fix := r.Name, "make that a parameter"
	switch {
	case r.Kind == index.ComputedFile:
		what, fix = "a file under a computed name", "wrap the name in krum.Input(ctx, ...), or use `go tool krum run`"
	case r.Kind == index.ComputedEnv:
		what, fix = "an environment variable under a computed name", "make it a parameter, or use `go tool krum run`"
	case r.Name == index.Subprocess:
		fix = "wrap the files among its arguments in krum.Input(ctx, ...)"
	}
	d.text = fmt.Sprintf("%s: %s depends on %s", r.At, in, what)
	d.fix = fmt.Sprintf("%s; or, if krum need not watch it, add Ignore: []string{%q} to the Options", fix, in)
	return d
}

// isBelowAny reports whether every path with that start lies in one of the directories.
func isBelowAny(start string, dirs []string) bool {
	return !strings.Contains(start, "..") && slices.ContainsFunc(dirs, func(dir string) bool {
		return strings.HasPrefix(path.Clean(start+"x"), path.Clean(filepath.ToSlash(dir))+"/")
	})
}

// matches reports whether an entry of Ignore covers a variable or a path: as a
// pattern for it, for a directory above it or, with no slash, for any element.
func matches(pattern, name string) bool {
	pattern = path.Clean(filepath.ToSlash(pattern))
	for name = path.Clean(filepath.ToSlash(name)); ; name = path.Dir(name) {
		whole, _ := path.Match(pattern, name)
		element, _ := path.Match(pattern, path.Base(name))
		if whole || element {
			return true
		}
		if dir := path.Dir(name); dir == name || dir == "." {
			return false
		}
	}
}

var (
	plumbingPaths = lazy.New(`^(/(proc|sys|usr/share/zoneinfo|usr/lib/zoneinfo|etc/(ssl|pki))(/|$)|` +
		`/dev/(null|zero|u?random|tty|stdout|stderr)$|/etc/(localtime|timezone|hosts|hostname|resolv\.conf|nsswitch\.conf|passwd|group|machine-id|os-release)$)`)
	plumbingVariables = lazy.New(`(?i)^(HOME|PATH|PWD|OLDPWD|TMPDIR|TMP|TEMP|USER|USERNAME|USERPROFILE|(LOCAL)?APPDATA|LOGNAME|HOSTNAME|SHELL|` +
		`TERM|COLORTERM|NO_COLOR|COLUMNS|LINES|TZ|ZONEINFO|GOMAXPROCS|GOGC|GOMEMLIMIT|GOTRACEBACK|JOB_COMPLETION_INDEX|(HTTPS?|NO)_PROXY|` +
		`(KRUM|XDG|SLURM|SLURMD|PBS|LSB|SGE|KUBERNETES|PARALLEL|SSH)_\w+)$`)
)

// isPlumbing reports whether a read is about the machine, and so no input.
func isPlumbing(kind, name string) bool {
	if kind == envWitness {
		return plumbingVariables.MatchString(name)
	}
	return plumbingPaths.MatchString(name)
}
