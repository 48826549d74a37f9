package krum

import (
	"errors"
	"path"
	"slices"
	"sync"
)

// A decider says whether a job must run. Run and Plan share it.
type decider struct {
	*plan

	// These are read only if some job cannot simply be skipped.
	history func() (*history, error)
	usage   func() (usage, error)

	verdicts sync.Map // verdictKey → []string; most jobs have the same fingerprint
	changes  sync.Map // changeKey → func() []string
}

type verdictKey struct {
	deps  File
	needs *needs
	older bool // the attempt is an earlier version's
}

type changeKey struct {
	earlier string // the second half of its key
	needs   *needs
}

// history is the names in a store.
type history struct {
	hasAside map[string]bool
	versions map[string][]string // the keys of each question, by their first half
}

func newDecider(p *plan) *decider {
	return &decider{plan: p, history: sync.OnceValues(p.store.history), usage: sync.OnceValues(p.store.usage)}
}

func (s *Store) history() (*history, error) {
	current, err := s.keys(".")
	aside, asideErr := s.keys(attemptsDir)
	h := &history{hasAside: map[string]bool{}, versions: map[string][]string{}}
	for _, key := range aside {
		h.hasAside[key] = true
	}
	for _, key := range slices.Concat(current, aside) {
		if isRunKey(key) && !slices.Contains(h.versions[key[:halfKey]], key) {
			h.versions[key[:halfKey]] = append(h.versions[key[:halfKey]], key)
		}
	}
	return h, errors.Join(err, asideErr)
}

// decide marks a task as skipped, with the attempt that answers it, or gives it
// its reasons to run.
func (d *decider) decide(t *task) error {
	current := d.store.openFolder(t.Key, t.Key)
	switch {
	case errors.Is(current.fault, ErrNewerFormat):
		return current.fault
	case d.opts.Force && d.owns(t) && !seeksJob():
		t.Reasons = []string{"forced"}
		return nil
	case current.status == StatusFailed:
		t.Reasons = []string{"previous attempt failed"}
		return nil
	case current.status == StatusDone || current.fault != nil:
		if d.reuse(t, current) {
			return nil
		}
	}
	h, err := d.history()
	if err != nil {
		return err
	}
	if h.hasAside[t.Key] {
		aside, err := d.store.aside(t.Key)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(aside, func(f *Folder) bool { return f.usable() && d.reuse(t, f) }) {
			return nil
		}
	}
	if t.Reasons != nil && t.needs.index == nil {
		return nil
	}
	earlier, err := d.earlierVersions(t, h)
	own := t.Reasons
	t.Reasons = nil
	switch {
	case t.needs.index != nil && slices.ContainsFunc(earlier, func(f *Folder) bool { return d.reuse(t, f) }):
	case own != nil:
		t.Reasons = own
	case len(earlier) == 0:
		t.Reasons = []string{"no recorded result"}
	case t.Reasons == nil || t.Reasons[0] == untraced:
		t.Reasons = d.changesSince(t, earlier[0])
	}
	return err
}

// untraced is why an earlier version cannot answer, unless it was traced.
const untraced = "it was not traced"

// reuse makes f the task's result if it still holds. If not, and the task has
// no reasons yet, it gets those against f.
func (d *decider) reuse(t *task, f *Folder) bool {
	reasons := d.verify(t, f)
	if len(reasons) == 0 {
		t.Outcome, t.Folder, t.Reasons = Skipped, f, nil
	} else if t.Reasons == nil {
		t.Reasons = reasons
	}
	return len(reasons) == 0
}

// verify says why a done attempt cannot answer a task.
func (d *decider) verify(t *task, f *Folder) []string {
	switch {
	case f.fault != nil:
		return []string{cannotVerify(f.fault)}
	case f.question != t.question:
		return []string{cannotVerify("the folder holds another job")}
	case t.needs.index == nil && len(t.needs.reads.doubts) > 0:
		return []string{cannotVerify(t.needs.reads.doubts[0].text)}
	}
	file := path.Join(f.dir, depsFile)
	data, err := d.store.files.read(file)
	if err == nil && fileOf(data) == f.deps {
		return d.verdict(t, f, data)
	}
	// Another process has replaced the attempt, or the file is damaged.
	if moved, err := f.readFile(depsFile); err == nil && fileOf(moved) == f.deps {
		return d.verdict(t, f, moved)
	}
	var deps Deps
	if err == nil {
		err = parseJSON(file, data, &deps)
	}
	if err != nil {
		return []string{cannotVerify(err)}
	}
	if reasons := d.watcher.stale(&deps, t.needs.required); len(reasons) > 0 {
		return reasons
	}
	return []string{cannotVerify(f.deps.verify(file, data))}
}

// verdict judges a fingerprint that matches its digest.
func (d *decider) verdict(t *task, f *Folder, data []byte) []string {
	key := verdictKey{f.deps, t.needs, f.key != t.Key}
	if reasons, ok := d.verdicts.Load(key); ok {
		return reasons.([]string)
	}
	var deps Deps
	if err := parseJSON(path.Join(f.dir, depsFile), data, &deps); err != nil {
		return []string{cannotVerify(err)}
	}
	var reasons []string
	if x := t.needs.index; key.older && deps.Called == nil {
		reasons = []string{untraced}
	} else if x != nil {
		reasons = fewOf(x.Verify(deps.Called))
	}
	if len(reasons) == 0 {
		reasons = d.watcher.stale(&deps, t.needs.required)
	}
	d.verdicts.Store(key, reasons)
	return reasons
}

// earlierVersions returns the done attempts at a task's question under other
// keys, the last run or reused first.
func (d *decider) earlierVersions(t *task, h *history) ([]*Folder, error) {
	var attempts []*Folder
	for _, key := range h.versions[t.Key[:halfKey]] {
		if key == t.Key {
			continue
		}
		attempts = append(attempts, d.store.openFolder(key, key))
		if h.hasAside[key] {
			aside, err := d.store.aside(key)
			if err != nil {
				return nil, err
			}
			attempts = append(attempts, aside...)
		}
	}
	attempts = slices.DeleteFunc(attempts, func(f *Folder) bool { return !f.usable() || f.question != t.question })
	if len(attempts) < 2 {
		return attempts, nil
	}
	used, err := d.usage()
	slices.SortStableFunc(attempts, func(a, b *Folder) int { return used.last(b).Compare(used.last(a)) })
	return attempts, err
}

// changesSince says how a task's code differs from that of an earlier version.
func (d *decider) changesSince(t *task, earlier *Folder) []string {
	once, _ := d.changes.LoadOrStore(changeKey{earlier.key[halfKey:], t.needs}, sync.OnceValue(func() []string {
		_, m, err := earlier.locate()
		if err != nil {
			return []string{cannotVerify(err)}
		}
		return t.needs.since(d.store, m.Code)
	}))
	return once.(func() []string)()
}
