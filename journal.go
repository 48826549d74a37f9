package krum

import (
	"bytes"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"krum/internal/rows"
)

// A staged job has no manifest yet, so it keeps a journal: one line of JSON for
// each thing that a reader would otherwise not know after a kill.
type journalLine struct {
	Start   *Manifest `json:"start,omitempty"`
	Metrics Metrics   `json:"metrics,omitempty"`
	Child   *Deps     `json:"child,omitempty"` // the inputs that an attached Recorder saw

	Outputs map[string]File `json:"outputs,omitempty"` // and the files that it wrote
	Verdict *verdict        `json:"verdict,omitempty"` // how an isolated job ended
}

func (s *Store) writeJournal(dir string, flag int, line journalLine) error {
	data, err := json.Marshal(line)
	if err != nil {
		return err
	}
	return s.files.write(dir+"/"+journalFile, flag, append(data, '\n'))
}

// readJournal passes over a line that a kill or a full disk tore.
func (s *Store) readJournal(dir string) ([]journalLine, error) {
	data, err := s.files.read(path.Join(dir, journalFile))
	var lines []journalLine
	for text := range bytes.Lines(data) {
		var line journalLine
		if json.Unmarshal(text, &line) == nil {
			lines = append(lines, line)
		}
	}
	return lines, err
}

// readStaged makes up the manifest of a job in staging.
func (s *Store) readStaged(dir string) (*Manifest, error) {
	lines, err := s.readJournal(dir)
	if isMissing(err) {
		if m, err := s.readFinished(dir); !isMissing(err) {
			return m, err
		}
		return s.guessStaged(dir)
	} else if err != nil {
		return nil, err
	}
	if len(lines) == 0 || lines[0].Start == nil {
		return s.guessStaged(dir)
	}
	m := lines[0].Start
	m.Metrics = Metrics{}
	for _, line := range lines {
		maps.Copy(m.Metrics, line.Metrics)
	}
	return m, nil
}

// guessStaged describes a job with no journal, as Python's are, by its file
// names alone. Its values are read as text.
func (s *Store) guessStaged(dir string) (*Manifest, error) {
	names, err := s.files.list(path.Join(dir, metricsDir))
	if err == nil {
		_, err = s.files.stat(dir)
	}
	m := &Manifest{Key: stagedKey(dir), Attempt: path.Base(dir), Status: StatusStaged, Metrics: Metrics{}}
	for _, file := range names {
		stem, isCSV := strings.CutSuffix(file, ".csv")
		if name, ok := rows.Unescape(stem); ok && isCSV {
			m.Metrics[name] = MetricInfo{Type: rows.String, Name: file}
		}
	}
	return m, err
}

func stagedKey(dir string) string { return strings.TrimSuffix(path.Base(dir), path.Ext(dir)) }

// Staged returns the jobs that are running or were interrupted, by key. Each
// gives the rows that it has pushed so far.
func (s *Store) Staged() ([]*Folder, error) {
	names, err := s.files.list(stagingDir)
	if err != nil {
		return nil, listError(err)
	}
	slices.Sort(names)
	var staged []*Folder
	for _, name := range names {
		dir := path.Join(stagingDir, name)
		if info, err := s.files.stat(dir); err != nil || !info.IsDir() || name[0] == '.' {
			continue
		}
		f := &Folder{store: s, key: stagedKey(dir), dir: dir, status: StatusStaged}
		if m, err := s.readStaged(dir); isMissing(err) {
			continue
		} else if f.fault = err; err == nil {
			f.attempt = attemptID(m.Attempt, m.Timings.Finished)
		}
		staged = append(staged, f)
	}
	return staged, nil
}
