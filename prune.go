package krum

import (
	"fmt"
	"path"
	"strings"
	"sync"
	"time"

	"krum/internal/owner"
)

const (
	// A running job touches its staging directory this often, for other hosts to see.
	heartbeat = 10 * time.Minute
	// Another host's job counts as dead after this long without a sign of life.
	// It is generous, since clocks differ and schedulers suspend jobs.
	abandonedAfter = 24 * time.Hour
)

// Prune removes the staging directories of jobs that were killed or
// interrupted, and returns their number. It never takes a live job: one from
// this host is kept while its process lives, and one from another host, or from
// before a reboot, until it has shown no sign of life for a day.
func (s *Store) Prune() (int, error) {
	dead, err := s.deadStages()
	removed := 0
	if err == nil && len(dead) > 0 {
		var taken []bool
		taken, err = s.erase(dead...)
		for i, dir := range dead {
			if taken[i] && !strings.HasPrefix(path.Base(dir), ".") {
				removed++
			}
		}
	}
	if err != nil {
		return removed, fmt.Errorf("krum: prune: %w", explainWrite(err))
	}
	return removed, nil
}

func (s *Store) deadStages() ([]string, error) {
	names, err := s.files.list(stagingDir)
	var dead []string
	for _, name := range names {
		dir := path.Join(stagingDir, name)
		inUse, known := owner.InUse(strings.TrimPrefix(path.Ext(name), "."))
		if known && !inUse || !known && !s.changedSince(dir, time.Now().Add(-abandonedAfter)) {
			dead = append(dead, dir)
		}
	}
	return dead, err
}

// changedSince reports whether anything at or below name may have. Python's
// jobs have no heartbeat, and show life only by writing.
func (s *Store) changedSince(name string, when time.Time) bool {
	info, err := s.files.stat(name)
	if err != nil || info.ModTime().After(when) {
		return true
	}
	if !info.IsDir() {
		return false
	}
	children, err := s.files.list(name)
	for _, child := range children {
		if s.changedSince(path.Join(name, child), when) {
			return true
		}
	}
	return err != nil
}

// keepAlive beats for a file or directory until stop is called.
func (s *Store) keepAlive(name string) (stop func()) {
	var mu sync.Mutex
	var timer *time.Timer
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(heartbeat, func() {
		mu.Lock()
		defer mu.Unlock()
		if timer != nil && name != "" && !isMissing(s.files.touch(name)) {
			timer.Reset(heartbeat)
		}
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		if timer != nil {
			timer.Stop()
			timer = nil
		}
	}
}
