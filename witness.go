package krum

import (
	"encoding/json"
	"fmt"
	goversion "go/version"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"krum/internal/program"
)

// Environment describes what a job ran on.
type Environment struct {
	Go             string            `json:"go,omitempty"`
	Implementation string            `json:"implementation"`
	Platform       string            `json:"platform"`           // recorded, not compared
	Settings       map[string]string `json:"settings,omitempty"` // the build settings that can change a result
	GoSum          *LockFile         `json:"go_sum"`             // recorded, not compared; nil if none was found
	Packages       map[string]string `json:"packages"`           // the version of each module that the job depends on

	// Jobs from the Python system have these in place of Go and GoSum.
	Python string    `json:"python,omitempty"`
	Debug  bool      `json:"debug,omitempty"`
	UVLock *LockFile `json:"uv_lock,omitempty"`
}

// LockFile is a file that pins dependencies, and its digest.
type LockFile struct {
	Path string `json:"path"`
	Hash string `json:"hash"`
}

// Deps is a job's fingerprint, the content of deps.json: what its result
// depends on, beyond its key.
type Deps struct {
	Witnesses   Witnesses   `json:"witnesses"`
	Environment Environment `json:"environment,omitzero"`
	// Called maps the declarations that the job entered to their hashes. It is
	// nil if the job was not traced, and empty if it entered none.
	Called map[string]string `json:"called,omitzero"`
	// Doubts are the reasons, if any, why the result can never be reused.
	Doubts []string `json:"doubts,omitempty"`
}

func (d *Deps) merge(other Deps) {
	if d.Witnesses == nil {
		d.Witnesses = Witnesses{}
	}
	for name, v := range other.Witnesses {
		if before, ok := d.Witnesses[name]; ok && before != v {
			d.Doubts = append(d.Doubts, changedDuringJob(name))
		} else {
			d.Witnesses[name] = v
		}
	}
	if d.Called == nil {
		d.Called = other.Called
	} else if other.Called != nil {
		d.Called = maps.Clone(d.Called)
		maps.Copy(d.Called, other.Called)
	}
	d.Doubts = append(d.Doubts, other.Doubts...)
	slices.Sort(d.Doubts)
	d.Doubts = slices.Compact(d.Doubts)
}

// Witnesses are the facts that must still hold for a result to be reused, such
// as "go", "build -tags", "module gonum.org/v1/gonum" and "input data.csv".
type Witnesses map[string]string

// The kinds of witness. A witness's name is its kind, then what it is about.
const (
	goWitness     = "go"
	buildWitness  = "build "
	moduleWitness = "module "
	inputWitness  = "input "
	envWitness    = "env "

	listingWitness = "listing " // the names in a directory
	statWitness    = "stat "    // whether a path exists, and a file's size
	linkWitness    = "link "    // the same, or where a symbolic link leads
	ignoreWitness  = "ignore "  // an entry of Options.Ignore that hid a read
)

// UnmarshalJSON reads a value that is not a string, as Python has, as its text.
func (w *Witnesses) UnmarshalJSON(data []byte) error {
	var values map[string]any
	err := json.Unmarshal(data, &values)
	*w = make(Witnesses, len(values))
	for name, v := range values {
		(*w)[name] = fmt.Sprint(v)
	}
	return err
}

// behaviourSettings are the build settings that can change what code does.
// The rest choose the platform, or change only speed and debugging.
var behaviourSettings = []string{
	"-tags", "GOEXPERIMENT", "GOFIPS140", "DefaultGODEBUG",
	"CGO_CFLAGS", "CGO_CPPFLAGS", "CGO_CXXFLAGS", "CGO_LDFLAGS",
}

// behaviourOf picks out of a build's settings those that can change a result.
func behaviourOf(build []debug.BuildSetting) map[string]string {
	settings := map[string]string{}
	for _, s := range build {
		if s.Key == "-tags" {
			s.Value = strings.Join(slices.Compact(slices.Sorted(strings.SplitSeq(s.Value, ","))), ",")
		}
		fuses := s.Key == "GOAMD64" && s.Value >= "v3" // x*y + z is then rounded once, not twice
		if fuses || s.Value != "" && slices.Contains(behaviourSettings, s.Key) {
			settings[s.Key] = s.Value
		}
	}
	return settings
}

// environment describes this process, for a job that depends on the given modules.
func environment(goSum *LockFile, modules []string) Environment {
	env := Environment{
		Go: runtime.Version(), Implementation: runtime.Compiler, Platform: runtime.GOOS + "/" + runtime.GOARCH,
		Settings: behaviourOf(program.Build().Settings), GoSum: goSum, Packages: map[string]string{},
	}
	env.Go = strings.TrimPrefix(env.Go, "go")
	for _, module := range modules {
		if v, ok := moduleVersions()[module]; ok {
			env.Packages[module] = v
		}
	}
	return env
}

// witnesses derives what is compared from what is recorded, so that the two
// cannot disagree. A patch release of Go is no reason to discard results.
func (e Environment) witnesses() Witnesses {
	w := Witnesses{goWitness: e.Go}
	release, _, _ := strings.Cut(e.Go, " ")
	if lang := goversion.Lang("go" + release); lang != "" {
		w[goWitness] = strings.TrimPrefix(lang, "go")
	}
	for name, v := range e.Settings {
		w[buildWitness+name] = v
	}
	for module, v := range e.Packages {
		w[moduleWitness+module] = v
	}
	return w
}

// moduleVersions gives the version of each module in the executable.
var moduleVersions = sync.OnceValue(func() map[string]string {
	versions := map[string]string{}
	for _, m := range program.Build().Deps {
		versions[m.Path] = moduleVersion(m)
	}
	return versions
})

func moduleVersion(m *debug.Module) string {
	switch r := m.Replace; {
	case r == nil:
		return m.Version
	case r.Version == "" || r.Version == "(devel)":
		return "(devel)" // a directory, whose path is no part of a result
	case r.Path != m.Path:
		return r.Path + "@" + r.Version
	default:
		return r.Version
	}
}

// libraryModules are krum and the modules that it links. A test keeps the list true.
var libraryModules = []string{
	"krum",
	"github.com/ProtonMail/go-crypto",
	"github.com/cloudflare/circl",
	"github.com/cyphar/filepath-securejoin",
	"github.com/emirpasic/gods",
	"github.com/fxamacker/cbor/v2",
	"github.com/go-git/gcfg",
	"github.com/go-git/go-billy/v5",
	"github.com/go-git/go-git/v5",
	"github.com/jbenet/go-context",
	"github.com/klauspost/compress",
	"github.com/klauspost/cpuid/v2",
	"github.com/pjbgf/sha1cd",
	"github.com/sergi/go-diff",
	"github.com/spf13/afero",
	"github.com/x448/float16",
	"github.com/zeebo/blake3",
	"golang.org/x/crypto",
	"golang.org/x/mod",
	"golang.org/x/net",
	"golang.org/x/sync",
	"golang.org/x/sys",
	"golang.org/x/term",
	"golang.org/x/text",
	"golang.org/x/tools",
	"gopkg.in/warnings.v0",
}

// foreignModules is what a job is taken to depend on when its source is not
// analysed: every module in the executable that krum did not bring.
func foreignModules() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(moduleVersions())), func(module string) bool {
		return slices.Contains(libraryModules, module)
	})
}

// drift gives one reason for each witness that differs, in the order of their names.
func drift(recorded, current Witnesses) []string {
	if len(recorded) == 0 {
		return []string{cannotVerify("no witnesses were recorded")}
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(recorded)), maps.Keys(current))
	slices.Sort(names)
	var reasons []string
	for _, name := range slices.Compact(names) {
		if before, now := recorded[name], current[name]; before != now {
			reasons = append(reasons, changed(name, before, now))
		}
	}
	return reasons
}

func changed(what, before, now string) string {
	return fmt.Sprintf("%s changed (%s -> %s)", printable(what), abbreviate(before), abbreviate(now))
}

func cannotVerify(why any) string { return fmt.Sprint("cannot verify: ", why) }

// abbreviate shortens a hash for a reason. Other values stay whole, since two
// versions may differ only at their end.
func abbreviate(v string) string {
	const length = 12
	switch {
	case v == "":
		return "none"
	case len(v) > length && strings.Trim(v, "0123456789abcdef") == "":
		return v[:length]
	}
	return printable(v)
}

// Drift says why this process would not reuse a done job: one reason for each
// witness, and each entry of Called, that has changed since. It is empty if the
// result still holds. Use it for jobs under your own keys; Plan gives the
// reasons for a sweep's.
func (f *Folder) Drift() []string {
	deps, err := f.Deps()
	if err != nil {
		return []string{cannotVerify(err)}
	}
	w := f.store.newWatcher()
	for name := range deps.Witnesses {
		if entry, ok := strings.CutPrefix(name, ignoreWitness); ok {
			w.ignore = append(w.ignore, entry)
		}
	}
	return append(w.stale(deps, environment(nil, nil).witnesses()), VerifyCalled(deps.Called)...)
}
