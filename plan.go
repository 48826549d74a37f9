package krum

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"reflect"
	"slices"

	"krum/internal/filehash"
	"krum/internal/value"
)

// A plan is a grid, with a key and a decision for each entry.
type plan struct {
	store *Store
	opts  Options
	grid  reflect.Value
	call  func(ctx context.Context, entry int) error

	nested  bool // it was called from a job
	memo    bool
	decided bool

	large   value.Large
	subject *subject
	watcher *watcher
	entries []*task // one for each entry of the grid
	tasks   []*task // the distinct ones, in order
}

// A task is one distinct job.
type task struct {
	Job
	entry    int // the first in the grid that asks for it
	rank     int // its place among the sweep's questions, if that is sharded
	question string
	needs    *needs
}

// needs is what the jobs of one revision depend on.
type needs struct {
	*revision
	watched  []string  // the witnesses that each job starts with
	required Witnesses // what a stored result must have recorded
}

// examine checks the options, and identifies the function.
func (p *plan) examine(fn any) (err error) {
	if o := &p.opts; o.Workers < 0 || o.Retries < 0 || o.Timeout < 0 {
		return fmt.Errorf("the options Workers (%d), Retries (%d) and Timeout (%v) cannot be negative", o.Workers, o.Retries, o.Timeout)
	}
	for _, entry := range p.opts.Ignore {
		if _, err := path.Match(filepath.ToSlash(entry), ""); err != nil || entry == "" {
			return fmt.Errorf("%q in Options.Ignore is neither a name nor a pattern", entry)
		}
	}
	if err := p.chooseShard(); err != nil {
		return err
	}
	if err := p.store.checkStore(); err != nil {
		return err
	}
	p.watcher = p.store.newWatcher()
	p.watcher.ignore = p.opts.Ignore
	for _, path := range p.opts.Inputs {
		if digest, err := p.watcher.now(p.watcher.names(inputWitness, path)[0]); err != nil {
			return fmt.Errorf("cannot read one of Options.Inputs: %w", err)
		} else if digest == filehash.Absent {
			return fmt.Errorf("%q is in Options.Inputs, and does not exist", path)
		}
	}
	p.subject, err = identify(fn, &p.opts)
	return err
}

// decide gives each task its outcome or its reasons to run.
func (p *plan) decide(ctx context.Context) error {
	if p.tasks == nil {
		if err := p.assignKeys(); err != nil {
			return err
		}
	}
	if err := p.subject.refusal(); err != nil {
		return err
	}
	if p.sharded() {
		p.rank()
	}
	d := newDecider(p)
	return inParallel(len(p.tasks), func(i int) error {
		if ctx.Err() != nil {
			return interruption(ctx)
		}
		return d.decide(p.tasks[i])
	})
}

func (p *plan) assignKeys() error {
	h := value.Hasher{Large: &p.large}
	byQuestion := make(map[string]*task, p.grid.Len())
	byRevision := map[*revision]*needs{}
	for entry := range p.grid.Len() {
		question, refs, err := p.question(&h, entry)
		if err != nil {
			return err
		}
		t := byQuestion[question]
		if t == nil {
			// Every struct of one type has the same names.
			if entry == 0 || p.grid.Index(entry).Kind() != reflect.Struct {
				if _, err := fieldsOf(p.grid.Index(entry), p.opts.Uses); err != nil {
					return err
				}
			}
			rev, err := p.subject.revision(refs)
			if err != nil {
				return err
			}
			if byRevision[rev] == nil {
				byRevision[rev] = p.needsOf(rev)
			}
			t = newTask(entry, question, byRevision[rev])
			byQuestion[question], p.tasks = t, append(p.tasks, t)
		}
		p.entries = append(p.entries, t)
	}
	return nil
}

func newTask(entry int, question string, n *needs) *task {
	return &task{Job: Job{Key: question[:halfKey] + n.code.Hash[:halfKey], Outcome: Pending}, entry: entry, question: question, needs: n}
}

// question hashes what an entry asks: the function's location, the parameters and Uses.
func (p *plan) question(h *value.Hasher, entry int) (string, value.Refs, error) {
	params, refs, err := h.Sum("", p.grid.Index(entry))
	if err != nil {
		return "", refs, fmt.Errorf("parameter grid[%d]%w", entry, err)
	}
	text := fmt.Appendf(nil, "function %q %q\nparameters %x\n", p.subject.callable.Package, p.subject.callable.Name, params)
	if len(p.opts.Uses) > 0 {
		uses, more, err := h.Sum("Uses", reflect.ValueOf(p.opts.Uses))
		if err != nil {
			return "", refs, err
		}
		refs.Add(more)
		text = fmt.Appendf(text, "uses %x\n", uses)
	}
	return filehash.Bytes(text), refs, nil
}

func (p *plan) needsOf(rev *revision) *needs {
	n := &needs{revision: rev, required: environment(nil, nil).witnesses()}
	for _, path := range p.opts.Inputs {
		n.watched = append(n.watched, p.watcher.names(inputWitness, path)...)
	}
	for _, name := range n.watched {
		n.required[name], _ = p.watcher.now(name) // what cannot be read becomes the job's doubt
	}
	return n
}

// params encodes a task's parameters, after checking that they are still the
// ones that its key stands for.
func (p *plan) params(t *task) (Params, error) {
	h := value.Hasher{Large: &p.large}
	question, _, err := p.question(&h, t.entry)
	if err != nil {
		return nil, err
	}
	if question != t.question {
		return nil, fmt.Errorf("grid[%d] or Uses changed between hashing and the job's start; "+
			"an earlier job may have modified data that they share", t.entry)
	}
	return encodeParams(&h, p.grid.Index(t.entry), p.opts.Uses)
}

// pending returns the jobs that this process has to run.
func (p *plan) pending() []*task {
	return slices.DeleteFunc(p.own(), func(t *task) bool { return t.Outcome != Pending })
}

// announce gives the notices about the jobs that have to run.
func (p *plan) announce() {
	pending := p.pending()
	said, met := map[string]bool{}, map[*needs]bool{}
	for _, t := range pending {
		if met[t.needs] {
			continue
		}
		met[t.needs] = true
		for _, notice := range slices.Concat(p.subject.notices, t.needs.notices()) {
			if !said[notice] {
				said[notice] = true
				p.tell(Event{Notice: notice, Total: len(pending)})
			}
		}
	}
}

func (p *plan) sweep() *Sweep {
	s := &Sweep{Jobs: make([]Job, len(p.entries)), sharded: p.sharded()}
	for i, t := range p.entries {
		s.Jobs[i] = t.Job
		s.Jobs[i].Reasons = slices.Clone(t.Reasons)
	}
	grid, uses := p.grid, p.opts.Uses
	s.params = func(entry int) (Params, error) { return encodeParams(new(value.Hasher), grid.Index(entry), uses) }
	return s
}
