package git

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
)

var emptyBlob = blobHash(nil)

func blobHash(data []byte) plumbing.Hash {
	return plumbing.ComputeHash(plumbing.BlobObject, data)
}

// sameContent reports whether staging a file would give its entry's blob. It
// fails if only a conversion that it cannot make would tell.
func (w *walker) sameContent(abs string, e *entry, st fileStat) (bool, error) {
	if st.mode.Type() == fs.ModeSymlink {
		target, err := os.Readlink(abs)
		return blobHash([]byte(filepath.ToSlash(target))) == e.hash, err
	}
	attrs, err := w.attributes(e.path)
	if err != nil {
		return false, err
	}
	for _, name := range []string{"filter", "ident", "working-tree-encoding"} {
		if value := attrs[name]; value != unspecified && value != unset {
			return false, fmt.Errorf("%s may have changed, and only git can apply its %s attribute", e.path, name)
		}
	}
	hash, seen, err := hashFile(abs, st.size)
	if err != nil {
		return false, err
	}

	text := attrs["text"]
	if text == unspecified {
		text = attrs["crlf"] // its older name
	}
	always := text == set || text == "input" || text == unspecified && (attrs["eol"] == "lf" || attrs["eol"] == "crlf")
	// Unless told that a file is text, git converts neither a binary file nor
	// one that was staged with its carriage returns.
	if !seen.cr || text == unset || !always && (seen.nul || hash == e.hash) {
		return hash == e.hash, nil
	}
	data, err := os.ReadFile(abs)
	if err != nil {
		return false, err
	}
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	if blobHash(data) != e.hash {
		return false, nil
	}
	auto := text == "auto" || w.repo.config.bool("core.autocrlf", false)
	if always || auto && !bytes.ContainsFunc(data, isControl) {
		return true, nil
	}
	// Either git guesses whether this is text, or it was checked out under a
	// setting not seen here: Git for Windows keeps one where it is installed.
	return false, fmt.Errorf("%s differs only in line endings, which git may convert", e.path)
}

// readSparse returns the staged text of a file that a sparse checkout leaves
// out, or else "". Ignore and attribute files stay in force when left out.
func (w *walker) readSparse(path string) (string, error) {
	entries := w.index.entries
	i, ok := slices.BinarySearchFunc(entries, path, func(e entry, path string) int { return strings.Compare(e.path, path) })
	if !ok || !entries[i].trusted {
		return "", nil
	}
	blob, err := object.GetBlob(w.repo.storage, entries[i].hash)
	if err != nil {
		return "", fmt.Errorf("read %s from the index: %w", path, err)
	}
	text, err := object.NewFile(path, entries[i].mode, blob).Contents()
	return plainText(text), err
}

// isControl reports whether r counts against a file being text.
func isControl(r rune) bool {
	return r == 0x7f || r < ' ' && !strings.ContainsRune("\b\t\n\f\x1b", r)
}

// A sniffer notes the bytes that decide on converting line endings.
type sniffer struct{ cr, nul bool }

func (s *sniffer) Write(p []byte) (int, error) {
	s.cr = s.cr || bytes.IndexByte(p, '\r') >= 0
	s.nul = s.nul || bytes.IndexByte(p, 0) >= 0
	return len(p), nil
}

// hashFile returns the blob hash of a file's bytes, in bounded memory.
func hashFile(abs string, size int64) (plumbing.Hash, sniffer, error) {
	var seen sniffer
	f, err := os.Open(abs)
	if err != nil {
		return plumbing.ZeroHash, seen, err
	}
	defer func() { _ = f.Close() }() // only read
	hasher := plumbing.NewHasher(plumbing.BlobObject, size)
	// The limit keeps the buffer small; its extra byte notices a growing file.
	_, err = io.Copy(io.MultiWriter(hasher, &seen), io.LimitReader(f, size+1))
	return hasher.Sum(), seen, err
}
