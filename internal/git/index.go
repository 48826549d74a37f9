package git

import (
	"bytes"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// An index is git's staging area, as gitformat-index(5) describes it.
//
// go-git's decoder is not used, because it drops the assume-unchanged flag,
// loses the paths in a partly invalid cache tree, and rejects index.skipHash.
type index struct {
	entries []entry                  // sorted by path
	trees   map[string]plumbing.Hash // the valid cache tree, by "" or "dir/"
	written int64                    // in Unix nanoseconds
}

// An entry is a tracked file.
type entry struct {
	path         string // from the root, with slashes
	hash         plumbing.Hash
	mode         filemode.FileMode
	mtime, ctime int64
	inode, size  uint32 // truncated
	pending      bool   // in conflict, or only intended to be added
	trusted      bool   // skip-worktree or assume-unchanged: git does not look
}

var errIndexDamaged = errors.New("the index is damaged")

// readIndex reads an index file. A missing one is empty.
func readIndex(file string) (*index, error) {
	f, err := os.Open(file)
	if absent(err) {
		return &index{}, nil
	}
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }() // only read
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	data := make([]byte, info.Size())
	if _, err := io.ReadFull(f, data); err != nil {
		return nil, err
	}
	idx, err := decodeIndex(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	idx.written = info.ModTime().UnixNano()
	return idx, nil
}

func decodeIndex(data []byte) (*index, error) {
	const headerSize = 12
	if len(data) < headerSize+sha1.Size || string(data[:4]) != "DIRC" {
		return nil, errIndexDamaged
	}
	data, sum := data[:len(data)-sha1.Size], [sha1.Size]byte(data[len(data)-sha1.Size:])
	if sum != [sha1.Size]byte{} && sum != sha1.Sum(data) { // index.skipHash leaves it zero
		return nil, errIndexDamaged
	}
	version, count := binary.BigEndian.Uint32(data[4:]), binary.BigEndian.Uint32(data[8:])
	if version < 2 || version > 4 {
		return nil, fmt.Errorf("index version %d is not supported", version)
	}
	data = data[headerSize:]
	if uint64(count) > uint64(len(data)/entrySize) {
		return nil, errIndexDamaged
	}
	idx := &index{entries: make([]entry, count), trees: map[string]plumbing.Hash{}}
	var previous string
	for i := range idx.entries {
		n := idx.entries[i].decode(data, version, previous)
		if n == 0 || n > len(data) {
			return nil, errIndexDamaged
		}
		data, previous = data[n:], idx.entries[i].path
	}

	for len(data) > 0 {
		if len(data) < 8 || uint64(binary.BigEndian.Uint32(data[4:])) > uint64(len(data)-8) {
			return nil, errIndexDamaged
		}
		name, body := string(data[:4]), data[8:8+binary.BigEndian.Uint32(data[4:])]
		data = data[8+len(body):]
		switch {
		case name == "TREE":
			if _, ok := idx.decodeTree(body, ""); !ok {
				return nil, errIndexDamaged
			}
		case name == "link":
			return nil, errors.New("a split index is not supported")
		case name == "sdir":
			return nil, errors.New("a sparse index is not supported")
		case name[0] < 'A' || name[0] > 'Z': // A capital marks an optional one.
			return nil, fmt.Errorf("index extension %q is not supported", name)
		}
	}
	if !slices.IsSortedFunc(idx.entries, func(a, b entry) int { return strings.Compare(a.path, b.path) }) {
		return nil, errIndexDamaged
	}
	return idx, nil
}

// entrySize is the length of an entry's fixed fields.
const entrySize = 62

// decode fills e and returns its length on disk, or 0 if it is damaged.
func (e *entry) decode(data []byte, version uint32, previous string) int {
	const (
		assumeUnchanged, extended, stage = 0x80, 0x40, 0x30 // first byte of the flags
		skipWorktree, intentToAdd        = 0x40, 0x20       // first byte of the extended flags
	)
	if len(data) < entrySize+2 {
		return 0
	}
	word := func(i int) uint32 { return binary.BigEndian.Uint32(data[4*i:]) }
	e.ctime = int64(word(0))*1e9 + int64(word(1))
	e.mtime = int64(word(2))*1e9 + int64(word(3))
	e.inode, e.mode, e.size = word(5), filemode.FileMode(word(6)), word(9)
	e.hash = plumbing.Hash(data[40:60])
	flags, more, n := data[60], byte(0), entrySize
	if flags&extended != 0 {
		more, n = data[n], n+2
	}
	e.pending = flags&stage != 0 || more&intentToAdd != 0
	e.trusted = flags&assumeUnchanged != 0 || more&skipWorktree != 0

	var shared string
	if version == 4 { // The path replaces the last bytes of the previous one.
		strip := -1
		for again := true; again; n++ {
			if n == len(data) {
				return 0
			}
			strip, again = (strip+1)<<7|int(data[n]&0x7f), data[n]&0x80 != 0
			if strip < 0 || strip > len(previous) {
				return 0
			}
		}
		shared = previous[:len(previous)-strip]
	}
	length := bytes.IndexByte(data[n:], 0)
	if length < 0 {
		return 0
	}
	e.path = shared + string(data[n:n+length])
	if version == 4 {
		return n + length + 1
	}
	return (n + length + 8) &^ 7
}

// decodeTree reads a node of the cache tree, and its children.
func (idx *index) decodeTree(data []byte, dir string) (rest []byte, ok bool) {
	name, data, _ := bytes.Cut(data, []byte{0})
	counts, data, _ := bytes.Cut(data, []byte{'\n'})
	files, subtrees, _ := strings.Cut(string(counts), " ")
	children, err := strconv.Atoi(subtrees)
	if err != nil {
		return nil, false
	}
	if len(name) > 0 {
		dir += string(name) + "/"
	}
	if !strings.HasPrefix(files, "-") { // A negative count marks it invalid.
		if len(data) < sha1.Size {
			return nil, false
		}
		idx.trees[dir], data = plumbing.Hash(data), data[sha1.Size:]
	}
	for range children {
		if data, ok = idx.decodeTree(data, dir); !ok {
			return nil, false
		}
	}
	return data, true
}

// firstChild takes entries that are all below dir ("" or "dir/"). It returns the
// name of the first file or directory in dir, and how many entries that covers.
func firstChild(entries []entry, dir string) (name string, n int, isDir bool) {
	path := entries[0].path
	name, _, isDir = strings.Cut(path[len(dir):], "/")
	if !isDir {
		return name, 1, false
	}
	prefix := path[:len(dir)+len(name)+1]
	return name, sort.Search(len(entries), func(i int) bool { return !strings.HasPrefix(entries[i].path, prefix) }), true
}
