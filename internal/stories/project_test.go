package stories

import (
	"archive/zip"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	_ "krum" // so that a change to the library or the command voids cached results
	"krum/internal/filehash"
	_ "krum/internal/instrument"
)

var (
	repository string // krum's own directory
	scratch    string // holds the command, the cache of indexes and a module proxy
	versions   = map[string]string{}
)

var builds = map[string][]string{"plain": {"go", "run"}, "traced": {"krum", "run"}}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func TestMain(m *testing.M) {
	repository, scratch = must(filepath.Abs("../..")), must(os.MkdirTemp("", "stories-"))
	if out, err := exec.Command("go", "build", "-o", scratch+"/bin/", "krum/cmd/krum").CombinedOutput(); err != nil {
		panic(string(out))
	}
	publish(must(txtar.ParseFile("testdata/modules.txt")))
	proxy := strings.TrimSpace(string(must(exec.Command("go", "env", "GOPROXY").Output())))
	for name, value := range map[string]string{
		"PATH":    filepath.Join(scratch, "bin") + string(os.PathListSeparator) + os.Getenv("PATH"),
		"GOPROXY": "file://" + filepath.ToSlash(scratch) + "/proxy," + proxy, "GONOSUMDB": "example.test", "GOFLAGS": "-buildvcs=auto",
		"KRUM_CACHE": filepath.Join(scratch, "cache"), "GIT_CONFIG_GLOBAL": os.DevNull,
	} {
		check(os.Setenv(name, value))
	}
	status := m.Run()
	check(os.RemoveAll(scratch))
	os.Exit(status)
}

// publish serves each directory NAME@N of an archive as a version of example.test/NAME.
// A version is named by its content, since it stays in the module cache.
func publish(modules *txtar.Archive) {
	byVersion := map[string][]txtar.File{}
	for _, f := range modules.Files {
		dir, name, _ := strings.Cut(f.Name, "/")
		byVersion[dir] = append(byVersion[dir], txtar.File{Name: name, Data: f.Data})
	}
	for dir, files := range byVersion {
		name, n, _ := strings.Cut(dir, "@")
		module, version := "example.test/"+name, fmt.Sprintf("v1.%s.0-h%s", n, filehash.Bytes(txtar.Format(&txtar.Archive{Files: files}))[:8])
		versions[name+n] = version
		mod := []byte("module " + module + "\n\ngo 1.26\n")
		var packed bytes.Buffer
		z := zip.NewWriter(&packed)
		for _, f := range append(files, txtar.File{Name: "go.mod", Data: mod}) {
			must(must(z.Create(module + "@" + version + "/" + f.Name)).Write(f.Data))
		}
		check(z.Close())
		base := filepath.Join(scratch, "proxy", module, "@v", version)
		write(base+".zip", packed.String())
		write(base+".mod", string(mod))
		write(base+".info", fmt.Sprintf(`{"Version": %q}`, version))
	}
}

func write(file, text string) {
	check(os.MkdirAll(filepath.Dir(file), 0o777))
	check(os.WriteFile(file, []byte(text), 0o666))
}

// newModule makes dir the module "study", which uses krum and has package lab.
func newModule(dir string) {
	_, requirements, _ := strings.Cut(string(must(os.ReadFile(repository+"/go.mod"))), "\n")
	write(dir+"/go.mod", fmt.Sprintf("module study\n%s\nrequire krum v0.0.0\n\nreplace krum => %q\n", requirements, repository))
	write(dir+"/go.sum", string(must(os.ReadFile(repository+"/go.sum"))))
	write(dir+"/lab/lab.go", string(must(os.ReadFile("testdata/lab.go"))))
}

// A job is one line of what package lab prints.
type job struct{ outcome, key, value, reasons string }

var jobLine = regexp.MustCompile(`(?m)^job (\S+)\t(.*)\t(.*)\t(.*)\t(.*)$`)

func jobsIn(output string) map[string]job {
	jobs := map[string]job{}
	for _, m := range jobLine.FindAllStringSubmatch(output, -1) {
		jobs[m[1]] = job{m[2], m[3], m[4], m[5]}
	}
	return jobs
}

func run(tb testing.TB, dir string, line ...string) string {
	tb.Helper()
	cmd := exec.Command(line[0], line[1:]...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		tb.Fatalf("%s: %v\n%s", line, err, out)
	}
	return string(out)
}

func isLong() bool { return os.Getenv("KRUM_LONG_TESTS") != "" }
