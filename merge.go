package krum

import (
	"errors"
	"io"
	"maps"
	"path"
	"slices"
	"time"

	"krum/internal/owner"
)

// A merger stages copies of attempts in a store, and commits them as a sweep does its jobs.
type merger struct {
	*Store
	stages []stage
	ready  []promotion
}

func (s *Store) receiver() (receiver, error) {
	if s == nil {
		return nil, errors.New("the destination is nil")
	}
	if err := s.checkStore(); err != nil {
		return nil, err
	}
	return &merger{Store: s}, s.create()
}

func (m *merger) add(f *Folder, current bool) error {
	_, manifest, err := f.locate()
	if err != nil {
		return err
	}
	here := m.openFolder(f.key, f.key)
	aside, err := m.aside(f.key)
	if err != nil || slices.ContainsFunc(append(aside, here), func(known *Folder) bool { return known.attempt == f.attempt && known.status != StatusAbsent }) {
		return err
	}
	return m.addAs(f, current && manifest.Timings.Finished.After(here.finished))
}

// addAs copies an attempt, to take its key or to be set aside.
func (m *merger) addAs(f *Folder, current bool) error {
	st := newStage("")
	m.stages = append(m.stages, st)
	written := map[string]bool{st.path + "/" + metricsDir: true}
	err := m.files.mkdirAll(st.path + "/" + metricsDir)
	if err == nil {
		err = f.copyFiles(func(name string, _ int64) (io.WriteCloser, error) {
			for entry := name; entry != "."; entry = path.Dir(entry) {
				written[st.path+"/"+entry] = true
			}
			return m.files.create(st.path + "/" + name)
		})
	}
	if err != nil {
		return err
	}
	job := promotion{key: f.key, dir: st.path, files: slices.Sorted(maps.Keys(written))}
	if !current {
		defer st.release()
		return m.putAside(job)
	}
	if m.ready = append(m.ready, job); len(m.ready) < mostUncommitted {
		return nil
	}
	return m.commit()
}

func (m *merger) putAside(job promotion) error {
	home := path.Join(attemptsDir, job.key)
	err := errors.Join(m.files.sync(append(job.files, job.dir)...), m.makeHomes([]string{home}))
	if err == nil {
		err = m.files.rename(job.dir, path.Join(home, owner.Random()))
	}
	if err != nil {
		return err
	}
	return m.files.sync(home)
}

func (m *merger) commit() error {
	ready := m.ready
	if m.ready = nil; len(ready) == 0 {
		return nil
	}
	return m.Store.commit(ready)
}

func (m *merger) close() {
	for _, st := range m.stages {
		_ = m.files.removeAll(st.path) // or else Prune will
		st.release()
	}
}

func (m *merger) addFile(name string, data []byte, _ time.Time) error {
	if err := m.commit(); err != nil { // No record may name an attempt that is not there.
		return err
	}
	if there, err := m.files.exists(name); err != nil || there && path.Dir(name) != namedDir {
		return err
	} else if !there {
		return m.writeAtomic(name, data)
	}
	theirs, err := parseRecord(name, data)
	if err != nil {
		return err
	}
	ours, err := m.readRecord(name)
	if err != nil {
		return err
	}
	return m.putRecord(name, *m.combine(ours, theirs))
}

// combine returns the later of two records, with what the other adds to the same jobs.
func (m *merger) combine(ours, theirs *record) *record {
	later, other := ours, theirs
	if m.lastFinished(theirs).After(m.lastFinished(ours)) {
		later, other = theirs, ours
	}
	done := map[string]recordEntry{}
	for _, e := range other.Jobs {
		if e.Status == StatusDone {
			done[e.Key] = e
		}
	}
	for i, e := range later.Jobs {
		if found, ok := done[e.Key]; ok && e.Attempt == "" {
			later.Jobs[i] = found
		}
	}
	return later
}

func (m *merger) lastFinished(r *record) (last time.Time) {
	for _, e := range entriesOf(m.sweepOf(r).folders()) {
		if e.Timings.Finished.After(last) {
			last = e.Timings.Finished
		}
	}
	return last
}
