package fs

import (
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"
)

// A listing hands out a directory's entries as they were at the first read,
// sorted by name.
type listing struct {
	loaded bool
	rest   []fs.DirEntry
}

// next implements [fs.ReadDirFile].
func (l *listing) next(n int, load func() ([]fs.DirEntry, error)) ([]fs.DirEntry, error) {
	if !l.loaded {
		entries, err := load()
		if err != nil {
			return nil, err
		}
		slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
		l.loaded, l.rest = true, entries
	}
	if n > 0 && len(l.rest) == 0 {
		return nil, io.EOF
	}
	if n <= 0 || n > len(l.rest) {
		n = len(l.rest)
	}
	entries := l.rest[:n:n]
	l.rest = l.rest[n:]
	return entries, nil
}

// infos turns ReadDir's results into Readdir's, less what has since been removed.
func infos(entries []fs.DirEntry, err error) ([]fs.FileInfo, error) {
	list := make([]fs.FileInfo, 0, len(entries))
	for _, entry := range entries {
		info, err := entry.Info()
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return list, err
		}
		list = append(list, info)
	}
	return list, err
}

// names turns ReadDir's results into Readdirnames's.
func names(entries []fs.DirEntry, err error) ([]string, error) {
	list := make([]string, len(entries))
	for i, entry := range entries {
		list[i] = entry.Name()
	}
	return list, err
}
