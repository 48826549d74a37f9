package stories

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// Each story in testdata/both holds in plain and in traced builds. Beside
// testscript's own commands, a story has:
//
//	study [ARG...]      run the program in the build under test, or after "-exec" any command;
//	                    no result may differ from a fresh one
//	first               every job ran
//	ran JOB REGEXP      the job ran for that reason, and gave a new value
//	reran JOB REGEXP    the same, whatever its value
//	rest-skipped        every job that was not named since "study" was skipped
//	edit FILE OLD NEW   replace text that occurs once, keeping the file's modification time
func TestStories(t *testing.T) {
	for build := range builds {
		t.Run(build, func(t *testing.T) {
			t.Parallel()
			testscript.Run(t, stories(build, "testdata/both/*.txt", "testdata/"+build+"/*.txt"))
		})
	}
}

type story struct {
	now, before map[string]job
	named       map[string]bool
}

func stories(build string, patterns ...string) testscript.Params {
	var files []string
	for _, pattern := range patterns {
		files = append(files, must(filepath.Glob(pattern))...)
	}
	return testscript.Params{
		Files: files,
		Setup: func(env *testscript.Env) error {
			newModule(env.WorkDir)
			env.Vars = slices.Concat(os.Environ(), env.Vars, []string{"HOME=" + os.Getenv("HOME"), "KRUM=" + repository})
			for name, version := range versions {
				env.Setenv(name, version)
			}
			env.Values[story{}.key()] = &story{before: map[string]job{}}
			return nil
		},
		Condition: func(name string) (bool, error) {
			if name == "slurm" {
				return exec.Command("timeout", "3", "sinfo").Run() == nil, nil
			}
			return name == build || name == "long" && isLong(), nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"study": func(ts *testscript.TestScript, fails bool, args []string) { storyOf(ts).study(ts, build, fails, args) },
			"first": func(ts *testscript.TestScript, _ bool, _ []string) { storyOf(ts).rest(ts, "done") },
			"ran":   func(ts *testscript.TestScript, _ bool, args []string) { storyOf(ts).ran(ts, args[0], args[1], true) },
			"reran": func(ts *testscript.TestScript, _ bool, args []string) { storyOf(ts).ran(ts, args[0], args[1], false) },
			"edit":  edit,

			"rest-skipped": func(ts *testscript.TestScript, _ bool, _ []string) { storyOf(ts).rest(ts, "skipped") },
		},
	}
}

func (story) key() string { return "story" }

func storyOf(ts *testscript.TestScript) *story { return ts.Value(story{}.key()).(*story) }

func (s *story) study(ts *testscript.TestScript, build string, fails bool, args []string) {
	line := slices.Concat(builds[build], args)
	if len(args) == 0 {
		line = append(line, ".")
	} else if args[0] == "-exec" {
		line = args[1:]
	}
	if err := ts.Exec(line[0], line[1:]...); (err != nil) != fails {
		ts.Fatalf("%s: error %v", line, err)
	}
	maps.Copy(s.before, s.now)
	s.now, s.named = jobsIn(ts.ReadFile("stdout")), map[string]bool{}
	if strings.Contains(ts.ReadFile("stdout"), "STALE") {
		ts.Fatalf("a stale result was served")
	}
}

func (s *story) ran(ts *testscript.TestScript, name, reason string, differs bool) {
	j := s.now[name]
	if s.named[name] = true; j.outcome != "done" || !regexp.MustCompile(reason).MatchString(j.reasons) {
		ts.Fatalf("job %s: %+v; want it to run for %q", name, j, reason)
	}
	if differs && j.value == s.before[name].value {
		ts.Fatalf("job %s still gives %s, so the story proves nothing", name, j.value)
	}
}

func (s *story) rest(ts *testscript.TestScript, outcome string) {
	if len(s.now) == 0 {
		ts.Fatalf("the program had no jobs")
	}
	for name, j := range s.now {
		if !s.named[name] && j.outcome != outcome {
			ts.Fatalf("job %s: %+v; want it %s", name, j, outcome)
		}
	}
}

func edit(ts *testscript.TestScript, _ bool, args []string) {
	file, text := ts.MkAbs(args[0]), ts.ReadFile(args[0])
	lines := strings.NewReplacer(`\n`, "\n", `\t`, "\t")
	old, replacement := lines.Replace(args[1]), lines.Replace(args[2])
	if n := strings.Count(text, old); n != 1 {
		ts.Fatalf("%q occurs %d times", old, n)
	}
	info := must(os.Stat(file))
	write(file, strings.Replace(text, old, replacement, 1))
	ts.Check(os.Chtimes(file, info.ModTime(), info.ModTime()))
}
