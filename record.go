package krum

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"time"

	"krum/internal/filehash"
	"krum/internal/rows"
)

// A record says which attempts answered a sweep. Every sweep leaves one, which
// says what was last run or reused; a named sweep leaves another under its name.
type record struct {
	Format  int           `json:"format"`
	Name    string        `json:"name,omitempty"`
	Owner   string        `json:"owner,omitempty"` // set while the sweep runs, which holds its keys against GC
	Sharded bool          `json:"sharded,omitempty"`
	Jobs    []recordEntry `json:"jobs"`
}

// A recordEntry with no attempt is a job that was yet to run.
type recordEntry struct {
	Key     string `json:"job_key"`
	Folder  string `json:"folder,omitempty"` // the attempt's key, if that is an earlier version's
	Attempt string `json:"attempt,omitempty"`
	Status  Status `json:"status,omitempty"`
}

const (
	namedDir = sweepsDir + "/named"
	// A memoised step has a record for each question, dated by its file.
	stepsDir = sweepsDir + "/steps"
)

func namedFile(name string) string { return path.Join(namedDir, rows.Escape(name, true)+".json") }

func (p *plan) entriesOf(tasks []*task) []recordEntry {
	entries := make([]recordEntry, len(tasks))
	for i, t := range tasks {
		entries[i].Key = t.Key
		if f := t.Folder; f != nil {
			entries[i].Attempt, entries[i].Status = f.attempt, f.status
			if f.key != t.Key {
				entries[i].Folder = f.key
			}
		}
	}
	return entries
}

// record stores how the sweep ended, in place of its opening record, if any.
func (p *plan) record(opening string) error {
	if p.memo {
		return p.store.putRecord(path.Join(stepsDir, p.tasks[0].Key[:halfKey]+".json"), record{Jobs: p.entriesOf(p.tasks)})
	}
	if own := p.own(); len(own) > 0 {
		if _, err := p.store.noteUse(record{Jobs: p.entriesOf(own)}, opening); err != nil {
			return err
		}
	}
	// Shards that end together may write over each other. The last to write sees all.
	for written := false; ; written = true {
		found, err := p.catchUp()
		if err != nil || p.opts.Name == "" || written && !found {
			return err
		}
		if err := p.store.putRecord(namedFile(p.opts.Name), record{Name: p.opts.Name, Sharded: p.sharded() && p.unfinished(), Jobs: p.entriesOf(p.entries)}); err != nil {
			return err
		}
	}
}

// putRecord writes nothing if the file says the same already.
func (s *Store) putRecord(file string, r record) error {
	r.Format = format
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if stored, err := s.files.read(file); err == nil && bytes.Equal(stored, data) {
		return nil
	}
	if err := s.create(); err != nil {
		return err
	}
	defer s.recorded.Add(1)
	return s.writeAtomic(file, data)
}

// A use is the file of an unnamed record. It never changes, and is named by its
// time and its hash, so that a listing tells whether a sweep's record is there.
type use struct {
	file string
	time time.Time
	hash string
}

var useName = regexp.MustCompile(`^(\d{19})-([0-9a-f]{32})\.json$`)

// uses lists the unnamed records, oldest first.
func (s *Store) uses() ([]use, error) {
	names, err := s.keys(sweepsDir)
	var uses []use
	for _, name := range names {
		if parts := useName.FindStringSubmatch(name); parts != nil {
			if ns, err := strconv.ParseInt(parts[1], 10, 64); err == nil {
				uses = append(uses, use{path.Join(sweepsDir, name), time.Unix(0, ns), parts[2]})
			}
		}
	}
	return uses, err
}

func (s *Store) stepUses() (uses []use, err error) {
	names, err := s.keys(stepsDir)
	for _, name := range names {
		if info, err := s.files.stat(path.Join(stepsDir, name)); err == nil {
			uses = append(uses, use{file: path.Join(stepsDir, name), time: info.ModTime()})
		}
	}
	return uses, err
}

// noteUse records that these attempts are now the last used, and returns the
// file that says so. It writes nothing if the store says so already. The record
// named by replaces, if any, is removed.
func (s *Store) noteUse(r record, replaces string) (string, error) {
	r.Format = format
	data, err := json.Marshal(r)
	if err != nil {
		return "", err
	}
	uses, err := s.uses()
	if err != nil {
		return "", err
	}
	hash, now := filehash.Bytes(data)[:32], time.Now()
	for i, u := range slices.Backward(uses) {
		if u.hash == hash && !s.overruled(r.Jobs, uses[i+1:]) {
			if replaces != "" {
				_ = s.files.remove(replaces) // The sweep has left all as it found it.
			}
			return u.file, nil
		}
		if !now.After(u.time) {
			now = u.time.Add(1) // another host's clock is ahead
		}
		if u.hash == hash {
			break
		}
	}
	if err := s.create(); err != nil {
		return "", err
	}
	file := fmt.Sprintf("%s/%019d-%s.json", sweepsDir, now.UnixNano(), hash)
	if err := s.writeAtomic(file, data); err != nil {
		return "", err
	}
	s.recorded.Add(1)
	for _, u := range uses {
		if u.hash == hash || u.file == replaces {
			_ = s.files.remove(u.file) // it says nothing that the new one does not
		}
	}
	return file, nil
}

// overruled reports whether any of the later records may have another answer to
// one of these questions.
func (s *Store) overruled(entries []recordEntry, later []use) bool {
	if len(later) == 0 {
		return false
	}
	answers := make(map[string]recordEntry, len(entries))
	for _, e := range entries {
		answers[e.Key[:halfKey]] = e
	}
	return slices.ContainsFunc(later, func(u use) bool {
		r, err := s.readRecord(u.file)
		return err != nil || slices.ContainsFunc(r.Jobs, func(e recordEntry) bool {
			mine, ok := answers[e.Key[:halfKey]]
			return ok && mine.Attempt != e.Attempt
		})
	})
}

func (s *Store) readRecord(file string) (*record, error) {
	data, err := s.files.read(file)
	if err != nil {
		return nil, err
	}
	return parseRecord(file, data)
}

// recordFiles lists the records of every kind.
func (s *Store) recordFiles() (files []string, err error) {
	for _, dir := range []string{sweepsDir, namedDir, stepsDir} {
		names, listErr := s.files.list(dir)
		for _, name := range names {
			if path.Ext(name) == ".json" && name[0] != '.' {
				files = append(files, path.Join(dir, name))
			}
		}
		err = errors.Join(err, listErr)
	}
	slices.Sort(files)
	return files, err
}

func parseRecord(file string, data []byte) (*record, error) {
	r := new(record)
	if err := parseJSON(file, data, r); err != nil {
		return nil, err
	}
	if r.Format > format {
		return nil, checkFormat(file, data)
	}
	for _, e := range r.Jobs {
		if !isRunKey(e.Key) || e.Folder != "" && !isRunKey(e.Folder) {
			return nil, damaged(file, errors.New("it lists something that is not a job's key"))
		}
	}
	return r, nil
}

// usage reads when each attempt last answered a sweep. A damaged record counts
// for nothing, and its jobs rank by when they ran.
func (s *Store) usage() (usage, error) {
	uses, err := s.uses()
	steps, stepsErr := s.stepUses()
	err = errors.Join(err, stepsErr)
	used := usage{}
	for _, u := range append(steps, uses...) {
		r, err := s.readRecord(u.file)
		if isMissing(err) && u.hash != "" {
			if again, _ := s.uses(); !slices.Contains(again, u) {
				return s.usage() // a sweep has just replaced it
			}
		}
		if isMissing(err) || errors.Is(err, ErrDamaged) {
			continue
		} else if err != nil {
			return nil, err
		}
		for _, e := range r.Jobs {
			used[e.Attempt] = u.time
		}
	}
	return used, err
}

// Sweep reads back the last sweep that ran with Options.Name, however the code
// has changed since. Its jobs are Done, Failed or Pending, and have no reasons.
func (s *Store) Sweep(name string) (*Sweep, error) {
	r, err := s.readRecord(namedFile(name))
	if isMissing(err) {
		err = fmt.Errorf("there is none; %s", s.sweepNames())
	}
	if err != nil {
		return nil, fmt.Errorf("krum: sweep %q: %w", name, err)
	}
	return s.sweepOf(r), nil
}

func (s *Store) sweepOf(r *record) *Sweep {
	sweep := &Sweep{Jobs: make([]Job, len(r.Jobs)), sharded: r.Sharded}
	for i, e := range r.Jobs {
		job := Job{Key: e.Key, Outcome: Pending}
		if e.Attempt != "" {
			job.Outcome, job.Folder = Done, e.folder(s)
		}
		if e.Status == StatusFailed {
			job.Outcome, job.Err = Failed, job.Folder.failure()
		}
		sweep.Jobs[i] = job
	}
	return sweep
}

func (e recordEntry) folder(s *Store) *Folder {
	key := e.Key
	if e.Folder != "" {
		key = e.Folder
	}
	return &Folder{store: s, key: key, dir: key, status: e.Status, attempt: e.Attempt}
}

func (s *Store) sweepNames() string {
	files, _ := s.keys(namedDir)
	var names []string
	for _, file := range files {
		if r, err := s.readRecord(path.Join(namedDir, file)); err == nil {
			names = append(names, r.Name)
		}
	}
	if len(names) == 0 {
		return "no sweep here ran with Options.Name"
	}
	slices.Sort(names)
	return "the store has " + quoteAll(names)
}
