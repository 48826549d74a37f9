package krum

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spf13/afero"

	"krum/internal/owner"
)

// Garbage is a file or directory that no result needs.
type Garbage struct {
	Path   string // relative to the store's root
	Reason string
	Size   int64

	attempt *Folder
}

// GCOptions adjust Store.GC. Nil gives the defaults.
type GCOptions struct {
	Remove   bool // without it, GC only says what it would remove
	Progress func(done, total int)
}

// GC finds the store's garbage: dead staging, attempts that were set aside,
// superseded versions, and checkpoints that no job will resume. It keeps for
// every question the done attempt that was last run or reused, and whatever a
// named sweep holds. It is safe beside a running sweep.
func (s *Store) GC(ctx context.Context, opts *GCOptions) ([]Garbage, error) {
	if opts == nil {
		opts = new(GCOptions)
	}
	garbage, err := s.findGarbage(ctx)
	if err == nil && opts.Remove && len(garbage) > 0 {
		garbage, err = s.removeGarbage(ctx, garbage, opts.Progress)
	}
	if err != nil {
		return garbage, fmt.Errorf("krum: gc: %w", explainWrite(err))
	}
	return garbage, nil
}

// holds says which attempts and keys the records hold on to.
type holds struct{ attempts, keys map[string]bool }

func (s *Store) holds() (holds, error) {
	h := holds{map[string]bool{}, map[string]bool{}}
	files, err := s.recordFiles()
	for _, file := range files {
		r, err := s.readRecord(file)
		switch named := path.Dir(file) == namedDir; {
		case isMissing(err):
			return s.holds() // A sweep has just replaced it.
		case errors.Is(err, ErrDamaged) && !named:
		case err != nil:
			return h, err
		case named || s.isAlive(r.Owner, file):
			for _, e := range r.Jobs {
				h.attempts[e.Attempt] = true
				h.keys[e.Key] = h.keys[e.Key] || !named
			}
		}
	}
	return h, err
}

// isAlive reports whether the owner of a token may still be at work on a file.
func (s *Store) isAlive(token, file string) bool {
	inUse, known := owner.InUse(token)
	return token != "" && inUse && (known || s.changedSince(file, time.Now().Add(-abandonedAfter)))
}

// spareAttempts returns the attempts that can go, and those that stay.
func (s *Store) spareAttempts() (spare, kept []*Folder, h holds, err error) {
	if h, err = s.holds(); err != nil {
		return nil, nil, h, err
	}
	attempts, err := s.allAttempts()
	if err != nil {
		return nil, nil, h, err
	}
	superseded, err := s.superseded(attempts)
	for _, f := range attempts {
		if superseded[f] && !h.attempts[f.attempt] && !h.keys[f.key] {
			spare = append(spare, f)
		} else {
			kept = append(kept, f)
		}
	}
	return spare, kept, h, err
}

func (s *Store) findGarbage(ctx context.Context) ([]Garbage, error) {
	dead, err := s.deadStages()
	if err != nil {
		return nil, err
	}
	var garbage []Garbage
	for _, dir := range dead {
		garbage = append(garbage, Garbage{Path: dir, Reason: "left by a process that is gone"})
	}
	spare, kept, held, err := s.spareAttempts()
	if err != nil {
		return nil, err
	}
	doubtful, err := damagedAnswers(ctx, spare, kept)
	if err != nil {
		return nil, err
	}
	for _, f := range spare {
		g := Garbage{Path: f.dir, Reason: "set aside for a later attempt", attempt: f}
		if f.dir == f.key {
			g.Reason = "superseded by another version"
		}
		if doubtful[f.topic()] {
			kept = append(kept, f)
		} else {
			garbage = append(garbage, g)
		}
	}
	rest, err := s.leftovers(kept, held)
	garbage = append(garbage, rest...)
	_ = inParallel(len(garbage), func(i int) error {
		garbage[i].Size = s.sizeOf(garbage[i].Path)
		return nil
	})
	return garbage, err
}

// damagedAnswers returns the questions that would lose a done attempt, and keep only a damaged one.
func damagedAnswers(ctx context.Context, spare, kept []*Folder) (map[string]bool, error) {
	doubtful := map[string]bool{}
	for _, f := range spare {
		doubtful[f.topic()] = doubtful[f.topic()] || f.usable()
	}
	answers := slices.DeleteFunc(slices.Clone(kept), func(f *Folder) bool { return !f.usable() || !doubtful[f.topic()] })
	whole := make([]bool, len(answers))
	err := eachWithProgress(ctx, len(answers), nil, func(i int) error {
		whole[i] = len(answers[i].faults()) == 0
		return nil
	})
	for i, f := range answers {
		doubtful[f.topic()] = doubtful[f.topic()] && !whole[i]
	}
	return doubtful, err
}

// leftovers returns what only served attempts other than those kept.
func (s *Store) leftovers(kept []*Folder, held holds) (garbage []Garbage, err error) {
	answered, code, lastUse := map[string]time.Time{}, map[string]bool{}, map[string]string{}
	for key, running := range held.keys {
		code[key[halfKey:]] = code[key[halfKey:]] || running
	}
	for _, f := range kept {
		if lastUse[f.attempt] = ""; isRunKey(f.key) {
			code[f.key[halfKey:]] = true
		}
		if question := f.key[:min(len(f.key), halfKey)]; f.usable() && f.finished.After(answered[question]) {
			answered[question] = f.finished
		}
	}
	add := func(dir, reason string, unneeded func(name string) bool) {
		names, listErr := s.keys(dir)
		err = errors.Join(err, listErr)
		for _, name := range slices.DeleteFunc(names, func(name string) bool { return !unneeded(name) }) {
			garbage = append(garbage, Garbage{Path: path.Join(dir, name), Reason: reason})
		}
	}
	answeredSince := func(dir string) func(string) bool {
		return func(name string) bool {
			when, ok := answered[name[:min(len(name), halfKey)]]
			return ok && !held.keys[stagedKey(name)] && !s.changedSince(path.Join(dir, name), when)
		}
	}
	add(checkpointsDir, "the checkpoint of a job that has since been done", answeredSince(checkpointsDir))
	add(damagedDir, "damaged, and since run again", answeredSince(damagedDir))
	add(codeDir, "describes code that no result has", func(name string) bool { return !code[strings.TrimSuffix(name, ".json")] })

	uses, listErr := s.uses()
	needed := map[string]bool{}
	for _, u := range uses {
		r, readErr := s.readRecord(u.file)
		if needed[u.file] = readErr != nil && !errors.Is(readErr, ErrDamaged) || readErr == nil && s.isAlive(r.Owner, u.file); readErr != nil {
			continue
		}
		for _, e := range r.Jobs {
			if _, isKept := lastUse[e.Attempt]; isKept {
				lastUse[e.Attempt] = u.file
			}
		}
	}
	for _, file := range lastUse {
		needed[file] = true
	}
	// A record that came after the attempts were listed may name others, which the next GC will see.
	add(sweepsDir, "a record that later ones have overtaken", func(name string) bool {
		isNeeded, listed := needed[path.Join(sweepsDir, name)]
		return listed && !isNeeded && path.Join(sweepsDir, name) != uses[len(uses)-1].file
	})
	return garbage, errors.Join(err, listErr)
}

func (s *Store) sizeOf(name string) (size int64) {
	defer s.files.reading()()
	_ = afero.Walk(s.files.fs, name, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size += info.Size()
		}
		return nil
	})
	return size
}

// removeGarbage announces itself, and only then looks again at what is spare. A
// sweep records what it reuses, and only then looks for an announcement. So one
// of the two sees the other.
func (s *Store) removeGarbage(ctx context.Context, garbage []Garbage, progress func(done, total int)) ([]Garbage, error) {
	notice := newStage(collecting)
	defer notice.release()
	if err := s.files.mkdirAll(stagingDir); err != nil {
		return nil, err
	}
	if err := s.files.write(notice.path, createNew, nil); err != nil {
		return nil, err
	}
	defer s.keepAlive(notice.path)()
	defer func() { _ = s.files.remove(notice.path) }() // or else the next GC will
	spare, kept, held, err := s.spareAttempts()
	if err != nil {
		return nil, err
	}
	rest, err := s.leftovers(kept, held)
	if err != nil {
		return nil, err
	}
	still := map[string]bool{}
	for _, f := range spare {
		still[f.attempt+f.key] = true
	}
	for _, g := range rest {
		still[g.Path] = true
	}
	garbage = slices.DeleteFunc(garbage, func(g Garbage) bool {
		return g.attempt != nil && !still[g.attempt.attempt+g.attempt.key] || g.attempt == nil && path.Dir(g.Path) != stagingDir && !still[g.Path]
	})
	var homes []string
	for _, g := range garbage {
		if g.attempt != nil && g.Path == g.attempt.key {
			homes = append(homes, path.Join(attemptsDir, g.Path))
		}
	}
	if err := s.makeHomes(homes); err != nil {
		return nil, err
	}
	names := make([]string, len(garbage))
	err = eachWithProgress(ctx, len(garbage), progress, func(i int) (err error) {
		if names[i] = garbage[i].Path; garbage[i].attempt != nil {
			names[i], err = s.withdraw(garbage[i].attempt)
		}
		if errors.Is(err, ErrDamaged) { // Another process is collecting too.
			names[i], err = path.Join(stagingDir, owner.Random()), nil
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	removed, err := s.erase(names...)
	var gone []Garbage
	for i, g := range garbage {
		if removed[i] {
			gone = append(gone, g)
		}
		if g.attempt != nil {
			_ = s.files.remove(path.Join(attemptsDir, g.attempt.key)) // if it is empty
		}
	}
	return gone, err
}

// collecting starts the name of the file by which a GC announces itself in staging.
const collecting = ".gc"

// awaitGC waits for the end of any GC that may not have seen this sweep's record.
func (s *Store) awaitGC(ctx context.Context) error {
	names, err := s.files.list(stagingDir)
	for _, name := range names {
		token, ok := strings.CutPrefix(name, collecting+".")
		file := path.Join(stagingDir, name)
		for ok && s.isAlive(token, file) && s.changedSince(file, time.Now().Add(-3*heartbeat)) {
			if there, _ := s.files.exists(file); !there {
				break
			}
			select {
			case <-ctx.Done():
				return interruption(ctx)
			case <-time.After(20 * time.Millisecond):
			}
		}
	}
	return err
}
