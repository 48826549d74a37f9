package krum

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// format is the version of docs/format.md that this package writes. Python's
// stores have none, and count as version 0.
const format = 1

// The names in a store's root, beside the job folders.
const (
	formatFile  = ".krum.json"
	stagingDir  = ".staging"
	attemptsDir = ".attempts"
	sweepsDir   = ".sweeps"
	codeDir     = ".code"

	checkpointsDir = ".checkpoints"
	damagedDir     = ".damaged"
)

var ownNames = []string{formatFile, stagingDir, attemptsDir, sweepsDir, codeDir, checkpointsDir, damagedDir}

// The names in a job's folder.
const (
	manifestFile = "manifest.json"
	depsFile     = "deps.json"
	metricsDir   = "metrics"
	doneMarker   = "DONE"
	failedMarker = "FAILED"
	journalFile  = "RUNNING"
)

var (
	// ErrNewerFormat is wrapped by the error for a store or a job that a later
	// version of krum wrote.
	ErrNewerFormat = errors.New("written in a newer format; upgrade krum")

	// ErrDamaged is wrapped by the error for a stored file that is missing,
	// cannot be parsed or does not match its digest.
	ErrDamaged = errors.New("damaged")
)

func damaged(file string, cause error) error {
	return fmt.Errorf("%s is %w: %w", file, ErrDamaged, cause)
}

// checkFormat refuses a JSON file from a later version, whatever else it holds.
func checkFormat(file string, data []byte) error {
	var v struct{ Format float64 }
	if json.Unmarshal(data, &v) == nil && v.Format > format {
		return fmt.Errorf("%s has format version %v, and this krum reads up to %d: %w", file, v.Format, format, ErrNewerFormat)
	}
	return nil
}

// checkStore refuses a store from a later version.
func (s *Store) checkStore() error {
	// The Stat lets fs.Disk notice a root that was removed or replaced.
	if info, err := s.files.stat("."); err == nil && !info.IsDir() {
		return errors.New("the store's root is not a directory")
	}
	data, err := s.files.read(formatFile)
	if err != nil && !isMissing(err) {
		return err
	}
	return checkFormat(formatFile, data)
}

// longestKey leaves room for a staging directory's suffix in a name of 255 bytes.
const longestKey = 200

func checkKey(key string) error {
	var why string
	switch {
	case key == "":
		why = "it is empty"
	case strings.ContainsAny(key, `/\`) || !filepath.IsLocal(key):
		why = "it must name one folder inside the store's root"
	case key[0] == '.':
		why = "names that start with a dot are the store's own"
	case len(key) > longestKey:
		why = fmt.Sprintf("it is longer than %d bytes", longestKey)
	case !utf8.ValidString(key) || strings.ContainsFunc(key, unicode.IsControl):
		why = "it is not printable text"
	default:
		return nil
	}
	return fmt.Errorf("invalid job key %.60q: %s", key, why)
}

// A key that Run makes is a hash of the question, then a hash of the code.
const halfKey = 16

func isRunKey(key string) bool {
	return len(key) == 2*halfKey && strings.Trim(key, "0123456789abcdef") == ""
}

// create makes the store, if it is not there yet. Any number of processes may
// do so at once. The format file comes last, so an interrupted call is redone.
func (s *Store) create() error {
	if made, err := s.files.exists(formatFile); err != nil {
		return err
	} else if staging, _ := s.files.exists(stagingDir); made && staging {
		return nil
	}
	if err := s.files.mkdirAll("."); err != nil {
		return err
	}
	names, err := s.files.list(".")
	if err != nil {
		return err
	}
	if err := s.files.mkdirAll(stagingDir); err != nil {
		return err
	}
	for _, file := range gitFiles(names) {
		if made, _ := s.files.exists(formatFile); !made && !slices.Contains(names, file.name) {
			if err := s.writeAtomic(file.name, []byte(file.text)); err != nil {
				return err
			}
		}
	}
	return s.writeAtomic(formatText.name, []byte(formatText.text))
}

var formatText = textFile{formatFile, fmt.Sprintf("{\"format\": %d}\n", format)}

type textFile struct{ name, text string }

// gitFiles keeps a store out of git's sight, and its line ends out of git's
// hands. In a directory that holds other files too, it hides only its own.
func gitFiles(existing []string) []textFile {
	foreign := slices.ContainsFunc(existing, func(name string) bool {
		return !slices.Contains(ownNames, name) && name != ".gitattributes"
	})
	if !foreign {
		return []textFile{{".gitattributes", "* -text\n"}, {".gitignore", "*\n"}}
	}
	patterns := append([]string{".gitignore", strings.Repeat("[0-9a-f]", 2*halfKey) + "/"}, ownNames...)
	return []textFile{{".gitignore", "/" + strings.Join(patterns, "\n/") + "\n"}}
}

// holder returns a test of whether a path of the operating system is the store
// or one of its own entries, rather than a user's file that lies beside them.
func (s *Store) holder() func(string) bool {
	root := s.dir()
	if root == "" {
		return func(string) bool { return false }
	}
	roots := []string{root}
	if real, err := filepath.EvalSymlinks(root); err == nil && real != root {
		roots = append(roots, real)
	}
	return func(file string) bool {
		return slices.ContainsFunc(roots, func(root string) bool {
			rel, ok := strings.CutPrefix(file, root+string(filepath.Separator))
			if !ok {
				return false
			}
			name, _, _ := strings.Cut(filepath.ToSlash(rel), "/")
			if slices.Contains(ownNames, name) || isRunKey(name) || name == ".gitignore" && s.wroteIgnoreFile() {
				return true
			}
			job, _ := s.files.exists(path.Join(name, depsFile))
			return job
		})
	}
}

func (s *Store) wroteIgnoreFile() bool {
	data, _ := s.files.read(".gitignore")
	return string(data) == gitFiles([]string{"a user's file"})[0].text
}
