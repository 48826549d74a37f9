package krum

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"
	"unicode/utf8"

	"krum/internal/filehash"
	"krum/internal/value"
)

// Status is the state of a job's folder.
type Status string

const (
	StatusAbsent Status = "absent" // there is no finished job
	StatusDone   Status = "done"
	StatusFailed Status = "failed"
	StatusStaged Status = "staged" // the job is running, or was interrupted
)

// A Manifest says what a job was, where it came from and what it wrote. It is
// the content of manifest.json.
type Manifest struct {
	Format      int             `json:"format"`
	Key         string          `json:"job_key"`
	Attempt     string          `json:"attempt"`            // unique to one run of one job
	Question    string          `json:"question,omitempty"` // hash of the function's location, the parameters and Uses
	Status      Status          `json:"status"`
	Callable    Callable        `json:"callable"`
	Code        Code            `json:"code,omitzero"`
	Params      Params          `json:"params"`
	Owned       []string        `json:"owned"`       // the modules whose source the key covers
	OwnedLocal  bool            `json:"owned_local"` // whether krum found those by itself
	Git         *Git            `json:"git"`         // nil outside a repository
	Environment Environment     `json:"environment"`
	Timings     Timings         `json:"timings"`
	Metrics     Metrics         `json:"metrics"`
	Files       map[string]File `json:"files"` // the folder's files other than metrics, by path
}

// Callable is the location of a job's function.
type Callable struct {
	Package string `json:"module"`
	Name    string `json:"qualname"`
}

func (c Callable) String() string { return c.Package + "." + c.Name }

// Code says what the second half of a job's key stands for.
type Code struct {
	Kind    string `json:"kind"`              // "source", "version" or "opaque"
	Version string `json:"version,omitempty"` // Options.Version
	Hash    string `json:"hash"`
}

// Timings says when a job ran.
type Timings struct {
	Started  time.Time `json:"started"`
	Finished time.Time `json:"finished,omitzero"`
	Seconds  float64   `json:"seconds"`
}

// File is the size and digest of a stored file. Python's stores have neither.
type File struct {
	Size   int64  `json:"size"`
	BLAKE3 string `json:"blake3"`
}

func fileOf(data []byte) File { return File{int64(len(data)), filehash.Bytes(data)} }

// verify checks the content of the file with that name.
func (f File) verify(name string, data []byte) error {
	if f.BLAKE3 == "" || f == fileOf(data) {
		return nil
	}
	return mismatch(name, int64(len(data)), f.Size, f == fileOf(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))))
}

// MetricInfo describes one metric of a job.
type MetricInfo struct {
	Type string `json:"dtype"` // "float", "int", "bool" or "str"
	Name string `json:"file"`  // of its file, in the folder's metrics directory
	Rows *int   `json:"rows"`  // nil if the count was not recorded
	File

	converted bool // it has no digest, and its store's line ends have been changed
}

// Metrics describes a job's metrics, by name.
type Metrics map[string]MetricInfo

// storedMetric carries a name that is not UTF-8, and so cannot be a JSON key.
type storedMetric struct {
	MetricInfo
	RawName []byte `json:"name_base64,omitempty"`
}

// MarshalJSON implements json.Marshaler.
func (m Metrics) MarshalJSON() ([]byte, error) {
	stored := make(map[string]storedMetric, len(m))
	for name, info := range m {
		entry := storedMetric{MetricInfo: info}
		if !utf8.ValidString(name) {
			entry.RawName, name = []byte(name), info.Name
			for _, taken := m[name]; taken; _, taken = m[name] {
				name += "+"
			}
		}
		stored[name] = entry
	}
	return json.Marshal(stored)
}

// UnmarshalJSON implements json.Unmarshaler.
func (m *Metrics) UnmarshalJSON(data []byte) error {
	var stored map[string]storedMetric
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	*m = make(Metrics, len(stored))
	for name, entry := range stored {
		if err := checkFileName(entry.Name); err != nil {
			return fmt.Errorf("metric %q: %w", name, err)
		}
		if entry.RawName != nil {
			name = string(entry.RawName)
		}
		(*m)[name] = entry.MetricInfo
	}
	return nil
}

func checkFileName(name string) error {
	if strings.ContainsAny(name, `/\`) || name == "." || !filepath.IsLocal(name) {
		return fmt.Errorf("%q does not name a file in the job's folder", name)
	}
	return nil
}

// head is the part of a manifest that listing and skipping need.
type head struct {
	Format   int    `json:"format"`
	Key      string `json:"job_key"`
	Attempt  string `json:"attempt"`
	Question string `json:"question"`
	Status   Status `json:"status"`
	Timings  struct {
		Finished time.Time `json:"finished"`
	} `json:"timings"`
	Files struct {
		Deps File `json:"deps.json"`
	} `json:"files"`
}

func parseHead(file string, data []byte) (h head, err error) {
	if !json.Valid(data) || h.scan(data) != nil || h.Format != format { // It is Python's, or needs its fault explained.
		h = head{}
		if err := parseJSON(file, data, &h); err != nil {
			return h, err
		}
	}
	if h.Format > format {
		return h, checkFormat(file, data)
	}
	if h.Key == "" || h.Status != StatusDone && h.Status != StatusFailed {
		return h, damaged(file, errors.New("it gives no job_key and status"))
	}
	h.Attempt = attemptID(h.Attempt, h.Timings.Finished)
	return h, nil
}

// attemptID tells Python's attempts, which have no ID, apart by their time.
func attemptID(id string, finished time.Time) string {
	if id == "" {
		return finished.UTC().Format(time.RFC3339Nano)
	}
	return id
}

// parseJSON decodes a stored file, which may hold Python's bare NaN.
func parseJSON(file string, data []byte, into any) error {
	err := json.Unmarshal(data, into)
	if _, ok := errors.AsType[*json.SyntaxError](err); ok {
		err = json.Unmarshal(value.TagBareFloats(data), into)
	}
	if err == nil {
		return nil
	}
	if newer := checkFormat(file, data); newer != nil {
		return newer
	}
	return damaged(file, err)
}

// formatJSON encodes a file that people will read.
func formatJSON(v any) ([]byte, error) {
	data, err := json.MarshalIndent(v, "", "  ")
	return append(data, '\n'), err
}
