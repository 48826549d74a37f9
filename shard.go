package krum

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"krum/internal/remote"
)

// A Shard is one of Count parts of a sweep, numbered from 0. Each job belongs to
// one part, whatever the grid's order and whatever has run.
type Shard struct{ Index, Count int }

// ErrIncomplete is wrapped by the error for collecting a sharded sweep that
// still has jobs without a result.
var ErrIncomplete = errors.New("the sweep is incomplete")

// chooseShard settles which part of the sweep this process runs.
func (p *plan) chooseShard() error {
	s := &p.opts.Shard
	if text := os.Getenv(remote.ShardVariable); *s == (Shard{}) && text != "" && !p.nested {
		index, count, _ := strings.Cut(text, "/")
		var errs [2]error
		s.Index, errs[0] = strconv.Atoi(index)
		s.Count, errs[1] = strconv.Atoi(count)
		if errors.Join(errs[:]...) != nil || s.Count == 0 {
			return fmt.Errorf("%s is %q; it must be i/n, such as 0/4", remote.ShardVariable, text)
		}
	}
	if *s != (Shard{}) && (s.Index < 0 || s.Index >= s.Count) {
		return fmt.Errorf("there is no shard %d of %d; they are numbered from 0", s.Index, s.Count)
	}
	return nil
}

// rank numbers the tasks in the order of their questions, so that dealing them
// out in turn gives even shards.
func (p *plan) rank() {
	for i, t := range slices.SortedFunc(slices.Values(p.tasks), func(a, b *task) int { return strings.Compare(a.question, b.question) }) {
		t.rank = i
	}
}

func (p *plan) sharded() bool { return p.opts.Shard.Count > 1 }

func (p *plan) owns(t *task) bool {
	return !p.sharded() || t.rank%p.opts.Shard.Count == p.opts.Shard.Index
}

func (p *plan) own() []*task {
	return slices.DeleteFunc(slices.Clone(p.tasks), func(t *task) bool { return !p.owns(t) })
}

// catchUp looks for what other shards have finished, and reports whether it found any.
func (p *plan) catchUp() (found bool, err error) {
	others := slices.DeleteFunc(slices.Clone(p.tasks), func(t *task) bool { return p.owns(t) || t.Outcome != Pending })
	d := newDecider(p)
	err = inParallel(len(others), func(i int) error {
		others[i].Reasons = nil
		return d.decide(others[i])
	})
	return slices.ContainsFunc(others, func(t *task) bool { return t.Outcome != Pending }), err
}

func (p *plan) unfinished() bool {
	return slices.ContainsFunc(p.tasks, func(t *task) bool { return t.Outcome != Done && t.Outcome != Skipped })
}

// whole is an error if a sharded sweep lacks a result.
func (s *Sweep) whole() error {
	if missing := len(s.distinct()) - len(s.answers()); s.sharded && missing > 0 {
		return fmt.Errorf("krum: %w: %d of its %d jobs have no result yet; run it again once every shard has ended", ErrIncomplete, missing, len(s.distinct()))
	}
	return nil
}

// reportPlan answers "krum plan", and ends the program at its first unfinished sweep.
func (p *plan) reportPlan(file string) {
	if !p.unfinished() {
		return
	}
	p.announce()
	p.rank()
	sweep := p.sweep()
	sweep.planned = true
	report := remote.Plan{Function: p.subject.callable.String(), Name: p.opts.Name, Summary: sweep.String()}
	for _, t := range p.tasks {
		report.Jobs = append(report.Jobs, remote.Job{Key: t.Key, Run: t.Outcome == Pending, Params: sweep.paramsOf(t.entry).String(), Reasons: t.Reasons, Rank: t.rank})
	}
	data, err := json.Marshal(report)
	if err == nil {
		err = os.WriteFile(file, data, 0o666)
	}
	exit(err)
}

func exit(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}
