package git

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// committed makes the repository that most scenes start from.
const committed = `
git init -q --template= -b main
mkdir -p pkg/deep .git/info
echo main >main.go; echo lib >pkg/lib.go; echo data >pkg/deep/data.txt; echo doc >pkg.txt
ln -s main.go link
printf '*.log\nbuild/\n' >.gitignore
commit
`

// helpers are the functions that scripts may call. After settle, git has
// looked at every file later than its last change, so none is racy.
const helpers = `
commit() { git add -A; git commit -qm change; }
settle() { sleep 0.02; git update-index -q --refresh; touch .git/index; }
submodule() {
	git clone -q --template= . ../origin
	git -c protocol.file.allow=always submodule -q add ../origin sub
	commit
}
`

// sandbox returns an empty directory, and hides the user's settings from both
// git and Read. The directory above it is HOME.
func sandbox(t testing.TB) string {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("the fixtures need a Unix filesystem")
	}
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("the fixtures need git")
	}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "GIT_") {
			t.Setenv(name, "") // so that it is restored
			check(t, os.Unsetenv(name))
		}
	}
	home, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	for _, role := range []string{"AUTHOR", "COMMITTER"} {
		t.Setenv("GIT_"+role+"_NAME", "Test")
		t.Setenv("GIT_"+role+"_EMAIL", "test@example.com")
	}
	// Background maintenance would write to a fixture while it is read.
	write(t, filepath.Join(home, ".gitconfig"), "[gc]\nauto = 0\n[maintenance]\nauto = false\n")
	dir := filepath.Join(home, "repo")
	check(t, os.Mkdir(dir, 0o777))
	return dir
}

// run runs a script in dir and returns its output. A script exits with 77 if
// this git is too old for it.
func run(t testing.TB, dir, script string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command("sh", "-ec", helpers+script)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if cmd.ProcessState.ExitCode() == 77 {
		t.Skip("this version of git cannot make the fixture")
	}
	if err != nil {
		t.Fatalf("%s\n%v\n%s", script, err, &stderr)
	}
	return string(out)
}

// oracle returns git's own account of dir, without refreshing the index.
func oracle(t testing.TB, dir string) *State {
	t.Helper()
	state := &State{Dirty: new(false)}
	for line := range strings.Lines(run(t, dir, "git --no-optional-locks status --porcelain=v2 --branch")) {
		switch fields := strings.Fields(line); {
		case fields[0] != "#":
			state.Dirty = new(true)
		case fields[1] == "branch.oid" && fields[2] != "(initial)":
			state.Commit = fields[2]
		case fields[1] == "branch.head" && fields[2] != "(detached)":
			state.Branch = fields[2]
		}
	}
	return state
}

// readOnly is Read, failing the test if anything below HOME was written.
func readOnly(t *testing.T, dir string, opts Options) *State {
	t.Helper()
	snapshot := func() string {
		var all strings.Builder
		check(t, filepath.WalkDir(os.Getenv("HOME"), func(path string, _ fs.DirEntry, err error) error {
			if err == nil {
				var st fileStat
				st, err = lstat(nil, path)
				fmt.Fprintln(&all, path, st)
			}
			return err
		}))
		return all.String()
	}
	before := snapshot()
	state := Read(dir, opts)
	if after := snapshot(); after != before {
		t.Errorf("Read wrote to the disk:\nbefore:\n%safter:\n%s", before, after)
	}
	if state == nil {
		t.Fatal("Read found no repository")
	}
	return state
}

const (
	clean   = "clean"
	dirty   = "dirty"
	unknown = "unknown"
)

func status(s *State) string {
	switch {
	case s.Dirty == nil:
		return unknown
	case *s.Dirty:
		return dirty
	}
	return clean
}

func describe(s *State) string {
	return fmt.Sprintf("%s, commit %q, branch %q, unknown %q", status(s), s.Commit, s.Branch, s.Unknown)
}

func write(t testing.TB, file, text string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(file), 0o777))
	check(t, os.WriteFile(file, []byte(text), 0o666))
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
