package git

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// A fileStat is the part of lstat that the index records. Times are in Unix
// nanoseconds; ctime and inode are zero where the system has none.
type fileStat struct {
	mode         fs.FileMode
	size         int64
	mtime, ctime int64
	inode        uint32
}

// A walker compares a working tree with its index.
type walker struct {
	*verdict
	repo  *repository
	index *index

	fileMode, symlinks, ignoreCase, precompose bool // the core.* settings

	attributeFiles map[string][]attributeLine // by file name, read on demand
}

// A directory is a place in the walk.
type directory struct {
	path    string    // "" or "dir/", as in the index
	abs     string    // ends in a separator
	ignores []pattern // those in force, weakest first
	ignored bool      // only tracked files count here, so it is never listed
	file    *os.File  // open while it is walked, unless it is ignored or unreadable
}

// compareWorktree looks for unstaged changes, untracked files and new source.
func (v *verdict) compareWorktree(r *repository, idx *index) {
	if v.settled() {
		return
	}
	w := &walker{
		verdict: v, repo: r, index: idx,
		fileMode:       r.config.bool("core.filemode", true),
		symlinks:       r.config.bool("core.symlinks", true),
		ignoreCase:     r.config.bool("core.ignorecase", false),
		precompose:     r.config.bool("core.precomposeunicode", false),
		attributeFiles: map[string][]attributeLine{},
	}
	root := directory{abs: strings.TrimSuffix(r.root, separator) + separator}
	w.readIgnores(&root, r.userSetting("core.excludesfile", "ignore"))
	w.readIgnores(&root, filepath.Join(r.commonDir, "info", "exclude"))
	w.walk(root, idx.entries)
}

const separator = string(filepath.Separator)

// walk visits a directory, given the entries below it.
func (w *walker) walk(dir directory, entries []entry) {
	listing := w.list(&dir)
	if dir.file != nil {
		defer func() { _ = dir.file.Close() }() // only read
	}
	tracked := make(map[string]fs.FileInfo, len(listing)) // respelled fills in the values
	for len(entries) > 0 && !w.settled() {
		name, n, isDir := firstChild(entries, dir.path)
		tracked[name] = nil
		switch abs := dir.abs + name; {
		case w.skips(abs):
		case isDir:
			w.trackedDir(dir, name, entries[:n])
		default:
			w.trackedFile(dir, abs, &entries[0])
		}
		entries = entries[n:]
	}
	for _, file := range listing {
		if w.settled() {
			return
		}
		name := file.Name()
		if _, ok := tracked[name]; !ok && name != ".git" && !w.isIgnored(dir, name, file.IsDir()) && !w.respelled(dir, file, tracked) {
			w.untracked(dir, file)
		}
	}
}

// list opens dir, adds the patterns of its .gitignore to it, and returns what
// it holds.
func (w *walker) list(dir *directory) []fs.DirEntry {
	if dir.ignored {
		return nil
	}
	f, err := os.Open(dir.abs)
	if err != nil {
		w.doubt(err)
		return nil
	}
	dir.file = f
	listing, err := f.ReadDir(-1)
	if err != nil {
		w.doubt(err)
	}
	i := slices.IndexFunc(listing, func(file fs.DirEntry) bool { return file.Name() == ".gitignore" })
	if i < 0 {
		text, err := w.readSparse(dir.path + ".gitignore")
		w.addIgnores(dir, text, err)
	} else if listing[i].Type().IsRegular() { // git does not follow a symbolic link here
		w.readIgnores(dir, dir.abs+".gitignore")
	}
	return listing
}

func (w *walker) readIgnores(dir *directory, file string) {
	text, err := readOptional(file)
	w.addIgnores(dir, text, err)
}

// addIgnores takes the outcome of reading an ignore file. Without its patterns
// nothing in dir can be called untracked, so on failure dir counts as ignored.
func (w *walker) addIgnores(dir *directory, text string, err error) {
	if err != nil {
		w.doubt(err)
		dir.ignored = true
	}
	dir.ignores = appendIgnores(dir.ignores, w.fold(dir.path), w.fold(text))
}

func (w *walker) fold(s string) string {
	if w.ignoreCase {
		return strings.ToLower(s)
	}
	return s
}

func (w *walker) isIgnored(dir directory, name string, isDir bool) bool {
	return dir.ignored || len(dir.ignores) > 0 && ignores(dir.ignores, w.fold(dir.path+name), isDir)
}

func (w *walker) child(dir directory, name string) directory {
	return directory{dir.path + name + "/", dir.abs + name + separator, dir.ignores, w.isIgnored(dir, name, true), nil}
}

// respelled reports whether file is a tracked one, its name as the filesystem
// spells it: in another case, or with its accents decomposed.
func (w *walker) respelled(dir directory, file fs.DirEntry, tracked map[string]fs.FileInfo) bool {
	name := file.Name()
	accented := w.precompose && utf8.RuneCountInString(name) != len(name)
	if !w.ignoreCase && !accented {
		return false
	}
	info, err := file.Info()
	if err != nil {
		return false
	}
	for other, otherInfo := range tracked {
		if !accented && !strings.EqualFold(name, other) {
			continue
		}
		if otherInfo == nil {
			if otherInfo, err = os.Lstat(dir.abs + other); err != nil {
				continue
			}
			tracked[other] = otherInfo
		}
		if os.SameFile(info, otherInfo) {
			return true
		}
	}
	return false
}

func (w *walker) untracked(dir directory, file fs.DirEntry) {
	name := file.Name()
	abs := dir.abs + name
	switch {
	case w.skips(abs):
	case file.IsDir() && isRoot(abs): // another repository, listed as a whole
		if _, err := os.Stat(filepath.Join(abs, ".git")); err != nil {
			w.doubt(err)
		} else {
			w.dirty = true
		}
	case file.IsDir():
		w.walk(w.child(dir, name), nil)
	case file.Type().IsRegular() || file.Type() == fs.ModeSymlink: // git passes over pipes and sockets
		w.dirty = true
		if w.watches(abs) {
			if st, err := lstat(dir.file, abs); err == nil {
				w.checkAge(abs, st)
			}
		}
	}
}

func (w *walker) trackedDir(dir directory, name string, entries []entry) {
	abs := dir.abs + name
	st, err := lstat(dir.file, abs)
	switch {
	case err == nil && st.mode.IsDir():
		w.walk(w.child(dir, name), entries)
	case err == nil || absent(err):
		if err == nil && !w.isIgnored(dir, name, false) {
			w.dirty = true // An untracked file took the directory's place.
		}
		w.deleted(dir.path+name+"/", entries)
	default:
		w.doubt(err)
	}
}

// deleted judges the entries of a directory that is gone.
func (w *walker) deleted(dir string, entries []entry) {
	for len(entries) > 0 && !w.dirty {
		name, n, isDir := firstChild(entries, dir)
		switch {
		case w.skips(filepath.Join(w.repo.root, dir, name)):
		case isDir:
			w.deleted(dir+name+"/", entries[:n])
		case !entries[0].trusted:
			w.dirty = true
		}
		entries = entries[n:]
	}
}

func (w *walker) trackedFile(dir directory, abs string, e *entry) {
	if w.dirty && e.mode != filemode.Submodule && !w.watches(abs) {
		return
	}
	st, err := lstat(dir.file, abs)
	if err == nil {
		w.checkAge(abs, st)
	}
	switch {
	case e.trusted:
	case absent(err):
		w.dirty = true
	case err != nil:
		w.doubt(err)
	case !w.sameKind(e, st):
		w.dirty = true
	case e.mode == filemode.Submodule:
		w.submodule(abs, e)
	case w.dirty || w.unchanged(e, st):
	case e.size != 0 && e.size != uint32(st.size):
		// git looks no further either, whatever filters apply. It records a
		// size of zero when it does not trust its own stat.
		w.dirty = true
	default:
		if same, err := w.sameContent(abs, e, st); err != nil {
			w.doubt(err)
		} else if !same {
			w.dirty = true
		}
	}
}

// sameKind reports whether a file has the type and mode of its entry.
func (w *walker) sameKind(e *entry, st fileStat) bool {
	switch e.mode {
	case filemode.Submodule:
		return st.mode.IsDir()
	case filemode.Symlink:
		return st.mode.Type() == fs.ModeSymlink || !w.symlinks && st.mode.IsRegular()
	}
	return st.mode.IsRegular() && (!w.fileMode || (st.mode&0o100 != 0) == (e.mode == filemode.Executable))
}

// unchanged reports whether stat alone proves that a file is as it was staged.
// It cannot if the file is as recent as the index: a second write within one
// tick of the clock leaves the same times.
func (w *walker) unchanged(e *entry, st fileStat) bool {
	return (e.size != 0 || e.hash == emptyBlob) && e.size == uint32(st.size) && e.mtime == st.mtime &&
		(st.ctime == 0 || e.ctime == st.ctime && e.inode == st.inode) &&
		max(st.mtime, st.ctime) < w.index.written
}

func (w *walker) submodule(abs string, e *entry) {
	if !isRoot(abs) {
		return // not cloned
	}
	sub, err := open(abs)
	if err != nil {
		w.doubt(fmt.Errorf("submodule %s: %w", e.path, err))
		return
	}
	if !sub.commit.IsZero() && sub.commit != e.hash {
		w.dirty = true
	}
	w.compare(sub)
}
