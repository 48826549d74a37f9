package gocmd

import (
	"debug/elf"
	"errors"
	"io"
	"os"
	"regexp"
	"strings"
)

// A BuildID is the go command's name for an executable: hashes of what went
// into it, and last a hash of its content.
type BuildID string

// Content is the part that hashes the executable itself.
func (id BuildID) Content() string { return string(id[strings.LastIndexByte(string(id), '/')+1:]) }

var wellFormed = regexp.MustCompile(`^[\w-]{20}(/[\w-]{20}){3}$`)

// ReadBuildID returns an executable's build ID, unless the go command did not compute it.
func ReadBuildID(file string) (BuildID, error) {
	f, err := os.Open(file)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	var id string
	if e, err := elf.NewFile(f); err == nil {
		const header = 16 // three words, and the name "Go"
		if s := e.Section(".note.go.buildid"); s != nil {
			if note, err := s.Data(); err == nil && len(note) > header {
				id = strings.TrimRight(string(note[header:]), "\x00")
			}
		}
	} else {
		// In other formats it opens the text, which C code may precede.
		data, err := io.ReadAll(io.LimitReader(f, 1<<20))
		if err != nil {
			return "", err
		}
		_, id, _ = strings.Cut(string(data), "\xff Go build ID: \"")
		id, _, _ = strings.Cut(id, `"`)
	}
	if !wellFormed.MatchString(id) {
		return "", errors.New("it has no build ID from the go command")
	}
	return BuildID(id), nil
}
