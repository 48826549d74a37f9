package index

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"krum/internal/filehash"
)

// A Set holds nodes of one index.
type Set []bool

// NewSet returns an empty set.
func (x *Index) NewSet() Set { return make(Set, len(x.Nodes)) }

// All yields the members, in order.
func (s Set) All() iter.Seq[ID] {
	return func(yield func(ID) bool) {
		for id, in := range s {
			if in && !yield(ID(id)) {
				return
			}
		}
	}
}

// Reach returns Start, the roots, and all that they lead to through the nodes
// that admit accepts. A nil admit accepts all.
func (x *Index) Reach(roots []ID, admit func(ID) bool) Set {
	s := x.NewSet()
	x.spread(s, append([]ID{Start}, roots...), admit)
	return s
}

func (x *Index) spread(s Set, roots []ID, admit func(ID) bool) {
	stack := slices.Clone(roots)
	for len(stack) > 0 {
		id := stack[len(stack)-1]
		if stack = stack[:len(stack)-1]; s[id] {
			continue
		}
		s[id] = true
		for _, next := range x.Nodes[id].Edges {
			if !s[next] && (admit == nil || admit(next)) {
				stack = append(stack, next)
			}
		}
	}
}

// Hashes maps the names of declarations to their hashes.
type Hashes map[string]string

// Hashes returns the hashes of the members of s.
func (x *Index) Hashes(s Set) Hashes {
	h := Hashes{}
	for id := range s.All() {
		if n := &x.Nodes[id]; n.Hash != "" {
			h[n.Name] = n.Hash
		}
	}
	return h
}

// Sum hashes the members of s together. It is the code half of a key, so
// changing it costs users their results.
func (x *Index) Sum(s Set) string {
	var text []byte
	for id := range s.All() { // in the order of their names
		if n := &x.Nodes[id]; n.Hash != "" {
			text = append(append(append(append(text, n.Name...), ' '), n.Hash...), '\n')
		}
	}
	return filehash.Bytes(text)
}

// ModulesOf returns the dependencies that the members of s can call, sorted.
func (x *Index) ModulesOf(s Set) []string {
	var modules []string
	for id := range s.All() {
		if pkg, ok := strings.CutPrefix(x.Nodes[id].Name, packagePrefix); ok {
			modules = append(modules, x.Dependencies[pkg]...)
		}
	}
	slices.Sort(modules)
	return slices.Compact(modules)
}

// Verify gives a reason for each recorded declaration that has changed or is gone.
func (x *Index) Verify(recorded Hashes) []string {
	var changed, gone []string
	for name, hash := range recorded {
		if id, ok := x.Lookup(name); !ok {
			gone = append(gone, name+" is gone")
		} else if x.Nodes[id].Hash != hash {
			changed = append(changed, name+" changed")
		}
	}
	slices.Sort(changed)
	slices.Sort(gone)
	return append(changed, gone...)
}

// Diff says how what a job reaches now differs from what it reached before.
// A declaration that only came into reach or left it is a consequence of some
// other change, so those come last.
func (x *Index) Diff(before Hashes, now Set) []string {
	reasons := x.Verify(before)
	current := x.Hashes(now)
	for _, name := range slices.Sorted(maps.Keys(current)) {
		if _, ok := before[name]; !ok && !strings.HasPrefix(name, packagePrefix) {
			reasons = append(reasons, name+" was added")
		}
	}
	return slices.DeleteFunc(reasons, func(reason string) bool {
		return strings.HasPrefix(reason, packagePrefix) && strings.HasSuffix(reason, " is gone")
	})
}

// A Trace holds the probed functions that were entered.
type Trace struct {
	During  Set // while the job ran
	Outside Set // while no job ran, as initialisers do
	Ever    Set // at any time so far
}

// Called returns what a traced job depends on, out of all that it can reach.
func (x *Index) Called(roots []ID, reach Set, t Trace) Set {
	ranIn := func(entered Set) func(ID) bool {
		return func(id ID) bool { return !x.Nodes[id].Probed || entered[id] }
	}
	inReach := func(s Set) []ID {
		return slices.DeleteFunc(slices.Collect(s.All()), func(id ID) bool { return !reach[id] })
	}
	called := x.Reach(append(inReach(t.During), roots...), ranIn(t.During))

	// What the job found in variables was computed by code that it did not enter.
	initial, filled, seen := x.NewSet(), x.NewSet(), x.NewSet()
	for grew := true; grew; {
		grew = false
		for id := range called.All() {
			n := &x.Nodes[id]
			if seen[id] || n.Kind != Var && n.Kind != Init {
				continue
			}
			seen[id], grew = true, true
			x.spread(initial, []ID{id}, ranIn(t.Outside))
			feeders := slices.Clone(n.Feeders)
			for _, w := range n.Writers {
				if reach[w.By] && ranIn(t.Ever)(w.By) {
					x.spread(called, []ID{w.By}, ranIn(t.During))
				}
			}
			if n.Open || slices.ContainsFunc(n.Writers, func(w Write) bool { return !w.Fill }) {
				feeders = append(feeders, inReach(t.Ever)...)
			}
			x.spread(filled, slices.DeleteFunc(feeders, func(f ID) bool { return !reach[f] || !ranIn(t.Ever)(f) }), ranIn(t.Ever))
		}
		for id := range called {
			called[id] = called[id] || initial[id] || filled[id]
		}
	}
	return called
}

// A Hazard is a variable whose value a job's source does not show.
type Hazard struct {
	Var      *Node
	At       string // where it is set or changed
	Advanced bool   // only jobs change it, so a fresh process for each would do
}

// Hazards returns those among the variables that a job with these roots reaches.
func (x *Index) Hazards(roots []ID, reach Set) []Hazard {
	var found []Hazard
	var fromMain Set // what the program can run by itself
	for id := range reach.All() {
		n := &x.Nodes[id]
		h := Hazard{Var: n, At: n.SetAt}
		for _, w := range n.Writers {
			byJob := w.By != Start && reach[w.By]
			if byJob && w.Fill || h.At != "" && !h.Advanced {
				continue
			}
			if fromMain == nil {
				fromMain = x.Reach([]ID{x.Main}, func(id ID) bool {
					return !slices.Contains(roots, id) && x.Nodes[id].Kind != Var && x.Nodes[id].Kind != Methods
				})
			}
			if advanced := byJob && !fromMain[w.By]; h.At == "" || !advanced {
				h.At, h.Advanced = w.At, advanced
			}
		}
		if h.At != "" {
			found = append(found, h)
		}
	}
	return found
}
