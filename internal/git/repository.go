package git

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"github.com/go-git/go-git/v5/storage/filesystem/dotgit"
)

// A repository is a working tree with its settings and its HEAD.
type repository struct {
	root      string // the working tree
	gitDir    string // holds HEAD and the index
	commonDir string // holds the rest; differs from gitDir in a linked worktree
	config    config
	storage   *filesystem.Storage

	branch       string        // "" if detached
	commit, tree plumbing.Hash // zero before the first commit
}

// findRoot returns the innermost working tree that holds dir, or "".
func findRoot(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return "", err
	}
	for !isRoot(dir) {
		parent := filepath.Dir(dir)
		if parent == dir {
			return "", nil
		}
		dir = parent
	}
	return dir, nil
}

// isRoot reports whether dir is the top of a working tree. Like git, it passes
// over a .git directory with no HEAD. One that cannot be read counts, so that
// an outer repository never answers for it.
func isRoot(dir string) bool {
	dotGit := filepath.Join(dir, ".git")
	info, err := os.Stat(dotGit)
	if err == nil && info.IsDir() {
		_, err = os.Lstat(filepath.Join(dotGit, "HEAD"))
	}
	return !absent(err)
}

// absent reports whether err means that there is no such file.
func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func open(root string) (*repository, error) {
	r := &repository{root: root}
	if err := r.locate(); err != nil {
		return nil, err
	}
	// The storage's own Config is never called: it rejects settings that git
	// accepts, such as negative refspecs.
	r.storage = filesystem.NewStorageWithOptions(
		dotgit.NewRepositoryFilesystem(osfs.New(r.gitDir), osfs.New(r.commonDir)),
		cache.NewObjectLRUDefault(),
		filesystem.Options{AlternatesFS: osfs.New(filepath.VolumeName(root) + string(filepath.Separator))},
	)
	// The settings can depend on the branch, but they explain an unreadable
	// HEAD better than its own error does.
	headErr := r.readHead()
	var err error
	if r.config, err = loadConfig(r); err != nil {
		return nil, err
	}
	if err := r.checkFormat(); err != nil {
		return nil, err
	}
	if headErr != nil {
		return nil, fmt.Errorf("read HEAD: %w", headErr)
	}
	return r, nil
}

// locate sets gitDir and commonDir.
func (r *repository) locate() error {
	r.gitDir = filepath.Join(r.root, ".git")
	info, err := os.Stat(r.gitDir)
	if err != nil {
		return err
	}
	if info.IsDir() {
		r.gitDir, err = filepath.EvalSymlinks(r.gitDir)
	} else {
		r.gitDir, err = follow(r.gitDir, "gitdir: ")
	}
	if err != nil {
		return err
	}
	r.commonDir = r.gitDir
	pointer := filepath.Join(r.gitDir, "commondir")
	if _, err := os.Lstat(pointer); absent(err) {
		return nil
	}
	r.commonDir, err = follow(pointer, "")
	return err
}

// follow returns the directory that a file names after the given prefix.
func follow(file, prefix string) (string, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return "", err
	}
	target, ok := strings.CutPrefix(strings.TrimRight(string(data), "\r\n"), prefix)
	if !ok {
		return "", fmt.Errorf("%s does not name a repository", file)
	}
	return filepath.EvalSymlinks(resolve(filepath.Dir(file), target))
}

// resolve interprets path relative to dir.
func resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// checkFormat refuses the repositories that would be misread.
func (r *repository) checkFormat() error {
	for key, value := range r.config {
		name, ok := strings.CutPrefix(key, "extensions.")
		switch {
		case !ok:
		case name == "objectformat" && value == "sha1", name == "refstorage" && value == "files":
		case name == "worktreeconfig", name == "relativeworktrees", name == "partialclone",
			name == "preciousobjects", name == "noop":
		default:
			return fmt.Errorf("the repository uses %s = %s, which is not supported", key, value)
		}
	}
	if r.gitDir != r.commonDir {
		return nil // The settings below are the main working tree's.
	}
	if r.config.bool("core.bare", false) {
		return errors.New("the repository is bare")
	}
	if tree, ok := r.config["core.worktree"]; ok && !sameFile(resolve(r.gitDir, tree)+string(filepath.Separator), r.root) {
		return fmt.Errorf("core.worktree puts the working tree elsewhere, in %s", tree)
	}
	return nil
}

func sameFile(a, b string) bool {
	x, errX := os.Lstat(a)
	y, errY := os.Lstat(b)
	return errX == nil && errY == nil && os.SameFile(x, y)
}

// readHead sets branch, commit and tree.
func (r *repository) readHead() error {
	const maxDepth = 5 // git's SYMREF_MAXDEPTH
	if info, err := os.Lstat(filepath.Join(r.gitDir, "HEAD")); err == nil && !info.Mode().IsRegular() {
		return errors.New("not a regular file")
	}
	name := plumbing.HEAD
	for range maxDepth {
		ref, err := r.storage.Reference(name)
		if errors.Is(err, plumbing.ErrReferenceNotFound) && name != plumbing.HEAD {
			return nil // The branch has no commit yet.
		}
		if err != nil {
			return err
		}
		if ref.Type() == plumbing.HashReference {
			commit, err := object.GetCommit(r.storage, ref.Hash())
			if err != nil {
				return fmt.Errorf("commit %s: %w", ref.Hash(), err)
			}
			r.commit, r.tree = ref.Hash(), commit.TreeHash
			return nil
		}
		name, r.branch = ref.Target(), ""
		if branch, ok := strings.CutPrefix(name.String(), "refs/heads/"); ok {
			r.branch = branch
		}
		// go-git answers for a damaged reference with its older, packed value.
		data, err := os.ReadFile(filepath.Join(r.commonDir, name.String()))
		if err == nil && len(data) == 0 || errors.Is(err, fs.ErrPermission) {
			return fmt.Errorf("%s is empty or unreadable", name)
		}
	}
	return errors.New("too many symbolic references")
}
