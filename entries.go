package krum

import "slices"

// An Entry is one line of a listing: an attempt, and what it was.
type Entry struct {
	Folder   *Folder
	Attempt  string // its ID
	Callable Callable
	Params   Params
	Timings  Timings

	// Running is set for a staged job, unless its process is known to be gone.
	Running bool
	// Superseded is set if a later attempt or version has taken this one's place.
	Superseded bool
	// Err says why the manifest cannot be read.
	Err error
}

// List describes every attempt in the store: those at their keys, those set
// aside, then those in staging. It opens no metric's file.
func (s *Store) List() ([]Entry, error) {
	staged, err := s.Staged() // first, or a job that ends meanwhile would be in neither list
	if err != nil {
		return nil, err
	}
	dead, err := s.deadStages()
	if err != nil {
		return nil, listError(err)
	}
	finished, err := s.allAttempts()
	if err != nil {
		return nil, err
	}
	superseded, err := s.superseded(finished)
	if err != nil {
		return nil, listError(err)
	}
	ended := make(map[string]bool, len(finished))
	for _, f := range finished {
		ended[f.attempt] = true
	}
	staged = slices.DeleteFunc(staged, func(f *Folder) bool { return f.attempt != "" && ended[f.attempt] })
	entries := entriesOf(append(finished, staged...))
	for i, e := range entries {
		entries[i].Superseded = superseded[e.Folder]
		entries[i].Running = e.Folder.status == StatusStaged && !slices.Contains(dead, e.Folder.dir)
	}
	return entries, nil
}

// superseded picks the attempts that neither answer their question, nor are a
// failure since its answer was last used.
func (s *Store) superseded(attempts []*Folder) (map[*Folder]bool, error) {
	count := make(map[string]int, len(attempts))
	for _, f := range attempts {
		count[f.topic()]++
	}
	rivals := slices.DeleteFunc(slices.Clone(attempts), func(f *Folder) bool { return count[f.topic()] == 1 })
	if len(rivals) == 0 {
		return nil, nil
	}
	used, err := s.usage()
	newest, superseded := map[string]*Folder{}, map[*Folder]bool{}
	for _, f := range rivals {
		if n := newest[f.topic()]; n == nil || used.last(f).After(used.last(n)) {
			newest[f.topic()] = f
		}
	}
	for _, f := range rivals {
		superseded[f] = f.fault == nil && (f.status == StatusDone || f != newest[f.topic()])
	}
	for _, f := range used.latest(rivals) {
		superseded[f] = false
	}
	return superseded, err
}

// List describes the attempts that the sweep's jobs have, done or failed, in
// the order of the grid.
func (s *Sweep) List() []Entry { return entriesOf(s.folders()) }

func (s *Sweep) folders() []*Folder {
	var folders []*Folder
	for _, i := range s.distinct() {
		if f := s.Jobs[i].Folder; f != nil {
			folders = append(folders, f)
		}
	}
	return folders
}

func entriesOf(folders []*Folder) []Entry {
	var z summarizer
	entries := make([]Entry, len(folders))
	_ = inParallel(len(folders), func(i int) error {
		f := folders[i]
		if _, m, err := z.summary(f); err != nil {
			entries[i] = Entry{Folder: f, Attempt: f.attempt, Err: f.wrap(err)}
		} else {
			entries[i] = Entry{Folder: f, Attempt: f.attempt, Callable: m.Callable, Params: m.Params, Timings: m.Timings}
		}
		return nil
	})
	return entries
}
