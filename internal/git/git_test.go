package git

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// A step changes the repository, and says what it is afterwards.
type step struct{ script, want string }

// TestAgreesWithGit plays stories, and after each step holds Read both to the
// expected answer and to git's.
func TestAgreesWithGit(t *testing.T) {
	stories := []struct {
		name, dir string
		steps     []step
	}{
		{"unstaged", "pkg/deep", []step{
			{"", clean},
			{"settle; touch main.go", clean},
			{"echo more >>main.go", dirty},
			{"echo main >main.go", clean},
			{"echo MAIN >main.go", dirty},
			{": >main.go; commit; settle", clean},
			{"echo x >main.go", dirty},
		}},
		{"same size and time", "", []step{
			{"touch -t 202001010000 main.go; settle", clean},
			{"echo MAIN >main.go; touch -t 202001010000 main.go; touch -t 202001010000 .git/index", dirty},
			{"git update-index --add pkg.txt --force-write-index", dirty},
		}},
		{"staged", "", []step{
			{"echo new >pkg/deep/data.txt; git add -A", dirty},
			{"git write-tree", dirty},
			{"echo data >pkg/deep/data.txt", dirty},
			{"git add -A", clean},
			{"echo new >pkg/new.go; git add -A", dirty},
			{"commit; git reset -q --soft HEAD~", dirty},
			{"commit; git mv pkg/new.go pkg/old.go", dirty},
			{"commit; git rm -qr pkg/deep", dirty},
			{"commit; git rm -q main.go", dirty},
			{"commit; chmod +x pkg.txt; git add -A", dirty},
			{"commit; rm .git/index", dirty},
		}},
		{"deleted or replaced", "", []step{
			{"rm main.go", dirty},
			{"mkdir main.go", dirty},
			{"git reset -q --hard; mv pkg ..", dirty},
			{"ln -s ../pkg pkg", dirty},
			{"rm pkg; mv ../pkg .", clean},
		}},
		{"untracked", "", []step{
			{"mkdir -p empty/inside build; touch empty/a.log build/a.go; mkfifo pipe", clean},
			{"touch empty/inside/a.go", dirty},
			{"rm -r empty; touch pkg/build", dirty},
			{"rm pkg/build; ln -s nowhere pkg/dangling", dirty},
		}},
		{"nested ignore files", "", []step{
			{"echo '!keep.log' >pkg/.gitignore; commit; touch keep.log pkg/a.log", clean},
			{"mkdir results; echo '*' >results/.gitignore; touch results/a.csv", clean},
			{"echo '!*' >build.tmp; mkdir build; mv build.tmp build/.gitignore", clean},
			{"touch pkg/deep/keep.log", dirty},
		}},
		{"tracked in an ignored directory", "", []step{
			{"mkdir build; echo a >build/a; git add -f build; commit; touch build/b", clean},
			{"echo b >build/a", dirty},
		}},
		{"excludes", "", []step{
			{"touch a.one; echo '*.one' >.git/info/exclude", clean},
			{"touch a.two; mkdir -p ~/.config/git; echo '*.two' >~/.config/git/ignore", clean},
			{"touch ~/mine; git config --global core.excludesFile '~/mine'", dirty},
			{`printf '\357\273\277*.two\r\n' >~/mine`, clean},
			{"echo '!a.two' >>.git/info/exclude", dirty},
		}},
		{"included settings", "", []step{
			{`touch a.one; echo '*.one' >~/mine; printf '[core]\nexcludesFile=~/mine' >~/extra`, dirty},
			{"git config --global 'includeIf.gitdir:~/other/.path' extra", dirty},
			{"git config --global 'includeIf.gitdir:~/repo/.path' extra", clean},
			{"git config core.excludesFile ''", dirty},
			{"git config includeIf.onbranch:topic/.path ../../extra", dirty},
			{"git checkout -qb topic/a", clean},
			{"git checkout -q main; git config include.path '~/extra'", clean},
			{`printf '[core]\nexcludesFile=none' >>.git/config`, dirty},
		}},
		{"modes", "", []step{
			{"git config core.filemode true; chmod g+x main.go", clean},
			{"chmod +x main.go", dirty},
			{"git config core.filemode false", clean},
			{`printf '[core]\nfilemode\n' >>.git/config`, dirty},
		}},
		{"symbolic links", "", []step{
			{"ln -sf main.go link", clean},
			{"ln -sf pkg.txt link", dirty},
			{"rm link; printf main.go >link", dirty},
			{"git config core.symlinks false", clean},
		}},
		{"ignoring case", "", []step{
			{"touch A.LOG", dirty},
			{"git config core.ignorecase true", clean},
		}},
		{"intent to add", "", []step{{"touch empty; git add -N empty", dirty}}},
		{"conflict", "", []step{
			{`git checkout -qb other; echo a >main.go; commit; git checkout -q main; echo b >main.go; commit
			  git merge other || echo b >main.go`, dirty},
			{"git add -A", clean},
		}},
		{"files that git does not look at", "", []step{
			{"git update-index --skip-worktree main.go; echo edited >main.go", clean},
			{"rm main.go", clean},
			{"git update-index --assume-unchanged pkg.txt; echo edited >pkg.txt", clean},
			{"git update-index --no-assume-unchanged pkg.txt", dirty},
		}},
		{"sparse checkout", "", []step{
			{"git sparse-checkout set other; test ! -e pkg; git config extensions.worktreeConfig", clean},
			{"chmod +x main.go", dirty},
			{"git config --worktree core.filemode false", clean},
		}},
		{"rules left out of a sparse checkout", "", []step{
			{`echo '*.bat text' >.gitattributes; printf 'a\r\n' >pkg/a.bat; commit
			  git sparse-checkout set --no-cone /pkg; test ! -e .gitignore; touch pkg/a.log pkg/a.bat`, clean},
			{"touch pkg/stray", dirty},
		}},
		{"index formats", "", []step{
			{`long=$(printf %0200d 0); echo a >pkg/$long; commit; git update-index --index-version 4 --untracked-cache`, clean},
			{`size=$(wc -c <.git/index); dd if=/dev/zero of=.git/index bs=1 count=20 seek=$((size-20)) conv=notrunc`, clean},
			{"echo LIB >pkg/lib.go", dirty},
		}},
		{"references", "", []step{
			{"git checkout -qb topic/a; git gc -q; test ! -e .git/refs/heads/main", clean},
			{"touch a; git add a; git rm -qf a", clean},
			{"touch a; commit", clean},
			{"git checkout -q --detach HEAD~", clean},
			{"git config remote.origin.fetch '^refs/heads/private'", clean},
			{"git checkout -q --orphan fresh", dirty},
		}},
		{"no commits", "new", []step{
			{"git init -q -b trunk new", clean},
			{"touch new/a", dirty},
			{"git -C new add a", dirty},
		}},
		{"borrowed objects", "../clone", []step{{"git clone -q --shared . ../clone", clean}}},
		{"linked worktree", "../linked", []step{
			{"git worktree add -q ../linked; echo edited >main.go; commit; touch stray", clean},
			{"touch ../linked/a.one", dirty},
			{"echo '*.one' >.git/info/exclude", clean},
		}},
		{"worktree of a bare repository", "../linked", []step{
			{"git clone -q --bare . ../bare; git -C ../bare worktree add -q ../linked", clean},
		}},
		{"inside a nested worktree", "build/nested/pkg", []step{
			{"git worktree add -q build/nested; touch stray; commit", clean},
			{"touch build/nested/stray", dirty},
		}},
		{"around a nested worktree", "", []step{
			{"git worktree add -q nested", dirty},
			{"git worktree move nested nested.log", clean},
			{"mkdir -p other/.git", clean},
			{"git init -q other", dirty},
		}},
		{"submodule", "", []step{
			{"submodule", clean},
			{"echo edited >sub/main.go", dirty},
			{"(cd sub; commit)", dirty},
			{"commit; touch sub/a.log", clean},
			{"touch sub/stray", dirty},
			{"git submodule -q deinit -f sub", clean},
			{"rmdir sub", dirty},
		}},
		{"inside a submodule", "sub", []step{{"submodule; touch stray", clean}}},
		{"autocrlf", "", []step{
			{`printf 'a\r\n' >as-is; commit; git config core.autocrlf true; rm main.go; git checkout -q main.go
			  touch -t 202001010000 main.go as-is`, clean},
			{`printf 'MAIN\r\n' >main.go`, dirty},
			{`git add -A; printf 'main\r\n' >main.go; git add -A; printf 'main\n' >main.go`, dirty},
		}},
		{"line ending attributes", "", []step{
			{`printf 'a\r\n' | tee as-is >pkg/a.bat; printf '[attr]dos eol=crlf\n*.bat dos\n' >.gitattributes; commit
			  touch -t 202001010000 as-is pkg/a.bat`, clean},
			{"echo 'as-is text' >.git/info/attributes", dirty},
			{"echo 'as-* binary' >>.git/info/attributes", clean},
		}},
		{"filter", "", []step{
			{filtered + "settle", clean},
			{"echo longer >a.big", dirty},
			{"echo xyz >a.big; touch stray", dirty},
		}},
	}
	for _, story := range stories {
		t.Run(story.name, func(t *testing.T) {
			root := sandbox(t)
			run(t, root, committed)
			for _, step := range story.steps {
				run(t, root, step.script)
				dir := filepath.Join(root, story.dir)
				got, want := readOnly(t, dir, Options{}), oracle(t, dir)
				if describe(got) != describe(want) || status(got) != step.want {
					t.Fatalf("after %q, want %s\nRead: %s\ngit:  %s", step.script, step.want, describe(got), describe(want))
				}
			}
		})
	}
}

// filtered commits a file whose blob is not its content, as Git LFS does.
const filtered = `git config filter.big.clean cksum; echo '*.big filter=big' >.gitattributes; echo abc >a.big; commit; `

func TestSaysUnknown(t *testing.T) {
	for _, test := range []struct {
		script, reason string
		knowsHead      bool
	}{
		{"git update-index --split-index", "split index", true},
		{"git sparse-checkout set --sparse-index other || exit 77", "sparse index", true},
		{"echo more >>.git/index", "index is damaged", true},
		{filtered + "touch -t 202001010000 a.big", "a.big may have changed", true},
		{filtered + "echo xyz >a.big", "filter attribute", true},
		{"echo '* ident' >.git/info/attributes; touch main.go", "ident attribute", true},
		{"rm main.go; git -c core.autocrlf=true checkout -q main.go; touch main.go", "line endings", true},
		{"submodule; git -C sub update-index --split-index", "split index", true},
		{"rm -rf .git; git init -q --object-format=sha256 || exit 77; commit", "objectformat = sha256", false},
		{"git config core.repositoryformatversion 1; git config extensions.refStorage reftable", "refstorage = reftable", false},
		{"git pack-refs --all; touch a; commit; : >.git/refs/heads/main", "refs/heads/main is empty", false},
		{"echo nonsense >.git/refs/heads/main", "read HEAD", false},
		{"echo '[core' >>.git/config", "bad configuration syntax", false},
		{"git config core.worktree ~", "core.worktree", false},
		{"git config core.bare true", "bare", false},
		{"rm -rf .git; echo 'gitdir: ../moved' >.git", "moved", false},
		{`printf '[core]\nfilemode=false' >~/extra; git config 'includeIf.hasconfig:remote.*.url:x.path' ~/extra`, "core.filemode", false},
	} {
		t.Run(test.reason, func(t *testing.T) {
			root := sandbox(t)
			run(t, root, committed+test.script)
			got, want := readOnly(t, root, Options{}), &State{}
			if test.knowsHead {
				want = oracle(t, root)
			}
			if got.Dirty != nil || !strings.Contains(got.Unknown, test.reason) || got.Commit != want.Commit || got.Branch != want.Branch {
				t.Errorf("got %s\nwant unknown, commit %q, branch %q", describe(got), want.Commit, want.Branch)
			}
		})
	}
}

func TestNoRepository(t *testing.T) {
	dir := t.TempDir()
	if Read(filepath.Dir(dir), Options{}) != nil {
		t.Skip("the temporary directory is inside a repository")
	}
	check(t, os.Mkdir(filepath.Join(dir, ".git"), 0o777))
	if got := Read(dir, Options{}); got != nil {
		t.Errorf("got %s, want nil", describe(got))
	}
}

// git compares whole seconds in most builds and misses this edit.
func TestEditWithItsTimeRestored(t *testing.T) {
	root := sandbox(t)
	run(t, root, committed+"touch -t 202001010000 main.go; settle; echo MAIN >main.go; touch -t 202001010000 main.go; settle")
	if got := readOnly(t, root, Options{}); status(got) != dirty {
		t.Errorf("got %s, want dirty", describe(got))
	}
}

// A write within the clock tick of the index leaves no trace in stat. That
// cannot be arranged at will, so the entry is given the edited file's stat.
func TestRacyEntry(t *testing.T) {
	root := sandbox(t)
	run(t, root, committed+"echo MAIN >main.go")
	repo, err := open(root)
	check(t, err)
	idx, err := readIndex(filepath.Join(repo.gitDir, "index"))
	check(t, err)
	st, err := lstat(nil, filepath.Join(root, "main.go"))
	check(t, err)
	e := &idx.entries[slices.IndexFunc(idx.entries, func(e entry) bool { return e.path == "main.go" })]
	e.mtime, e.ctime, e.inode = st.mtime, st.ctime, st.inode

	for age, wantHashed := range map[int64]bool{0: true, 1: false} {
		idx.written = max(st.mtime, st.ctime) + age
		var v verdict
		if v.compareWorktree(repo, idx); v.dirty != wantHashed {
			t.Errorf("index written %d ns after the file: dirty = %v", age, v.dirty)
		}
	}
}

// A hard link stands in for a filesystem that lists a name in its own spelling.
func TestRespelledNames(t *testing.T) {
	for setting, name := range map[string]string{"ignorecase": "CAF\u00c9", "precomposeunicode": "cafe\u0301"} {
		t.Run(setting, func(t *testing.T) {
			root := sandbox(t)
			run(t, root, committed+"touch caf\u00e9; commit; git config core."+setting+" true")
			if err := os.Link(filepath.Join(root, "caf\u00e9"), filepath.Join(root, name)); !errors.Is(err, fs.ErrExist) {
				check(t, err)
			}
			if got := Read(root, Options{}); status(got) != clean {
				t.Errorf("got %s, want clean", describe(got))
			}
			run(t, root, "touch th\u00e9")
			if got := Read(root, Options{}); status(got) != dirty {
				t.Errorf("with another name: got %s, want dirty", describe(got))
			}
		})
	}
}

func TestSkip(t *testing.T) {
	root := sandbox(t)
	run(t, root, committed+"ln -s repo ../alias")
	store := filepath.Join(root, "out", "store")
	opts := Options{Skip: func(abs string) bool { return abs == store }}
	for _, step := range []step{
		{"mkdir -p out/store/job; touch out/store/job/a", clean},
		{"git add -A", clean},
		{"commit; echo edited >out/store/job/a", clean},
		{"rm -r out", clean},
		{"git add -A", clean},
		{"mkdir -p out/store2; touch out/store2/a", dirty},
	} {
		run(t, root, step.script)
		if got := readOnly(t, filepath.Join(root, "..", "alias"), opts); status(got) != step.want {
			t.Errorf("after %q: got %s, want %s", step.script, describe(got), step.want)
		}
	}
	if got := Read(root, Options{Skip: func(string) bool { return true }}); status(got) != unknown {
		t.Errorf("with everything skipped: got %s, want unknown", describe(got))
	}
}

func TestBuilt(t *testing.T) {
	root := sandbox(t)
	run(t, root, committed+"submodule; mkdir build store; touch go.mod; commit")
	opts := Options{
		Built: time.Now().Add(time.Hour),
		Skip:  func(abs string) bool { return filepath.Base(abs) == "store" },
	}
	for _, test := range []struct{ script, file, want string }{
		{"", "pkg.txt", clean},
		{"", "build/a.go", clean},
		{"", "store/a.go", clean},
		{"", "go.mod", unknown},
		{"", "sub/pkg/lib.go", unknown},
		{"echo '#' >>.gitignore; git add .gitignore", "pkg.txt", dirty},
		{"", "pkg/lib.go", unknown},
		{"mkdir new", "new/a.s", unknown},
		{"git update-index --split-index", "main.go", unknown},
	} {
		run(t, root, test.script+"\ntouch "+test.file)
		file := filepath.Join(root, test.file)
		check(t, os.Chtimes(file, time.Time{}, opts.Built.Add(time.Second)))
		got := readOnly(t, root, opts)
		if status(got) != test.want {
			t.Errorf("%s is newer: got %s, want %s", test.file, describe(got), test.want)
		}
		if want := (State{Unknown: test.file + " was modified after the program was built"}); test.want == unknown && *got != want {
			t.Errorf("got %s, want %s", describe(got), describe(&want))
		}
		check(t, os.Chtimes(file, time.Time{}, time.Now()))
	}
}

// Skip is asked about every path that is visited, so it shows the work done.
func TestDoesNoNeedlessWork(t *testing.T) {
	root := sandbox(t)
	run(t, root, committed+`mkdir -p build/deep; touch build/deep/a
		tree=$(git rev-parse HEAD^{tree}); rm -f .git/objects/$(echo $tree | sed 's|..|&/|')`)
	var visited []string
	opts := Options{Skip: func(abs string) bool {
		visited = append(visited, strings.TrimPrefix(abs, root))
		return false
	}}
	if got := Read(root, opts); status(got) != clean {
		t.Errorf("the cache tree should stand in for HEAD's: got %s", describe(got))
	}
	if !slices.Contains(visited, "/pkg/lib.go") || slices.Contains(visited, "/build/deep") {
		t.Errorf("want tracked files visited and ignored ones not, got %q", visited)
	}

	run(t, root, "echo edited >main.go")
	visited = nil
	if got := Read(root, opts); status(got) != dirty || slices.Contains(visited, "/pkg") {
		t.Errorf("want a stop at the first difference, got %s after %q", describe(got), visited)
	}
}
