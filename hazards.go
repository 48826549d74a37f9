package krum

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"krum/internal/index"
	"krum/internal/program"
)

// A hazard is a value that a job depends on, and that its source cannot show.
type hazard struct {
	file     string
	line     int
	name     string // in full
	short    string // as the job's package spells it
	why      string
	pointer  bool
	advanced bool
}

// refusal is an error if any job has a hazard that the options do not account for.
func (s *subject) refusal() error {
	if s.index == nil {
		return nil
	}
	hazards := s.captures()
	for _, r := range s.revisions {
		for _, h := range s.index.Hazards(r.roots, r.reach) {
			if !slices.ContainsFunc(hazards, func(known hazard) bool { return known.name == h.Var.Name }) {
				hazards = append(hazards, s.describe(h))
			}
		}
	}
	all := slices.Clone(hazards)
	declared := slices.AppendSeq(slices.Clone(s.opts.Ignore), maps.Keys(s.opts.Uses))
	hazards = slices.DeleteFunc(hazards, func(h hazard) bool {
		return h.advanced && s.opts.Isolate || slices.ContainsFunc(declared, func(entry string) bool {
			// A bare name stands for a variable of another package only if no other is called that.
			rivals := slices.ContainsFunc(all, func(other hazard) bool { return other.name != h.name && names(entry, other.name) })
			return entry == h.short || entry == h.name || names(entry, h.name) && !rivals
		})
	})
	if len(hazards) == 0 {
		return nil
	}
	slices.SortStableFunc(hazards, func(a, b hazard) int { return cmp.Or(cmp.Compare(a.file, b.file), cmp.Compare(a.line, b.line)) })
	return refuse(hazards)
}

// names reports whether an entry of Uses or Ignore can mean the declaration of that name.
func names(entry, name string) bool {
	if rest, ok := strings.CutPrefix(entry, "main."); ok && name == program.MainPath()+"."+rest {
		return true
	}
	return entry == name || strings.HasSuffix(name, "."+entry) || strings.HasSuffix(name, "/"+entry)
}

// shortName spells a declaration as code in package from would.
func shortName(name, from string) string {
	if rest, ok := strings.CutPrefix(name, from+"."); ok {
		return rest
	}
	return path.Base(name)
}

func (s *subject) describe(found index.Hazard) hazard {
	v := found.Var
	h := hazard{
		file: v.File, line: v.Line, name: v.Name, short: shortName(v.Name, program.MainPath()),
		why: "is set at run time, at " + found.At, pointer: v.Pointer, advanced: found.Advanced,
	}
	if found.Advanced {
		h.why = "is changed by the jobs, at " + found.At + ", so a result depends on which jobs ran before"
	}
	if v.File == "" { // it is a dependency's
		_, _ = fmt.Sscanf(strings.Replace(found.At, ":", " ", 1), "%s %d", &h.file, &h.line)
	}
	return h
}

// captures returns what the job's function carries with it.
func (s *subject) captures() (found []hazard) {
	x := s.index
	if s.fn.Kind == program.MethodValue {
		return s.receiver()
	}
	if s.fn.Kind != program.Literal {
		return nil
	}
	job := &x.Nodes[s.start.roots[0]]
	// The job may call literals that stand beside it, by their local names.
	beside := x.Reach(s.start.roots, func(id index.ID) bool {
		n := &x.Nodes[id]
		return n.Kind == index.Literal && (n.Line < job.Line || n.End > job.End)
	})
	for id := range beside.All() {
		for _, c := range x.Nodes[id].Captures {
			h := hazard{file: job.File, line: c.Line, name: c.Name, short: c.Name, why: "is captured by the job", pointer: c.Pointer}
			if !slices.Contains(found, h) {
				found = append(found, h)
			}
		}
	}
	return found
}

// receiver returns the hazard of a method value, unless Uses holds a value of its type.
func (s *subject) receiver() []hazard {
	owner, _, _ := strings.Cut(strings.NewReplacer("(*", "", ")", "").Replace(s.fn.Name), ".")
	h := hazard{file: s.fn.Package, name: "receiver", short: "receiver", why: "is the receiver of the method value " + s.fn.Name}
	if roots := s.start.roots; len(roots) == 1 && s.index.Nodes[roots[0]].Kind == index.Func {
		method := &s.index.Nodes[roots[0]]
		if len(method.Captures) == 0 {
			return nil
		}
		h.file, h.line, h.name, h.short = method.File, method.Line, method.Captures[0].Name, method.Captures[0].Name
	}
	for _, v := range s.opts.Uses {
		if v != nil && strings.TrimPrefix(program.TypeName(reflect.TypeOf(v)), "*") == s.fn.Package+"."+owner {
			return nil
		}
	}
	return []hazard{h}
}

func refuse(hazards []hazard) error {
	var b strings.Builder
	var uses, ignore []string
	advanced := false
	b.WriteString("the jobs depend on values that their source does not show:\n")
	for _, h := range hazards {
		fmt.Fprintf(&b, "\t%s:%d: %s %s\n", h.file, h.line, h.short, h.why)
		value := h.short
		if h.pointer {
			value = "*" + value
		}
		if ignore = append(ignore, fmt.Sprintf("%q", h.short)); h.advanced {
			advanced = true
		} else {
			uses = append(uses, fmt.Sprintf("%q: %s", h.short, value))
		}
	}
	b.WriteString("Make each a parameter or a local variable, or add to the Options:\n")
	if len(uses) > 0 {
		fmt.Fprintf(&b, "\tUses: map[string]any{%s},\n", strings.Join(uses, ", "))
	}
	if advanced {
		b.WriteString("\tIsolate: true, // each job starts with fresh variables\n")
	}
	fmt.Fprintf(&b, "or, for those that cannot affect a result:\n\tIgnore: []string{%s},", strings.Join(ignore, ", "))
	return errors.New(b.String())
}
