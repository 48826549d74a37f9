package krum

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"krum/internal/filehash"
	"krum/internal/gocmd"
	"krum/internal/index"
	"krum/internal/probe"
)

// An observer records what one job depends on, in the process that runs it.
type observer struct {
	*needs
	job     Callable
	inputs  *inputs
	tracker *Tracker // nil unless the build is traced

	// The rest is for the reads that a traced build hears of.
	goroutine string
	began     time.Time
	mu        sync.Mutex
	heard     map[string]string // witness → absolute path
	created   map[string]bool   // by absolute path
}

// A calledSet is shared by the jobs that entered the same code, and never changed.
type calledSet struct {
	set    index.Set
	hashes index.Hashes
}

var hearing struct {
	sync.Mutex
	jobs []*observer
}

// isHooked starts to hear of reads, and reports whether this build can.
var isHooked = sync.OnceValue(func() bool {
	x, err := runningIndex()
	outside := new(watcher)
	outside.dir, _ = os.Getwd()
	return err == nil && probe.Listen(func(e probe.Event) { hear(e, x, outside) })
})

func (r *revision) traced() bool { return r.index != nil && probe.Carried.Traced }
func (r *revision) hooked() bool { return r.traced() && isHooked() }

// observe starts on the goroutine that is about to call a task's function. The
// caller calls stop once that has returned, before closing r.
func (p *plan) observe(t *task, r *Recorder) *observer {
	o := &observer{needs: t.needs, job: p.subject.callable, inputs: r.inputs, began: time.Now()}
	r.observer.Store(o)
	o.inputs.add(o.watched...)
	for _, entry := range o.reads.ignored {
		o.inputs.ignore(entry)
	}
	for _, w := range o.reads.watched {
		if w.traceable && o.hooked() {
			continue
		}
		for _, name := range p.watcher.names(w.kind, w.name) {
			switch w.when {
			case index.InJob:
				o.inputs.add(name)
			case index.Cached:
				o.inputs.pin(name, p.watcher.pinned(name, time.Time{}))
			case index.Early:
				o.inputs.pin(name, p.watcher.pinned(name, processStart))
			}
		}
	}
	if o.hooked() {
		o.goroutine, o.heard, o.created = goroutineID(), map[string]string{}, map[string]bool{}
		hearing.Lock()
		hearing.jobs = append(hearing.jobs, o)
		hearing.Unlock()
	}
	if o.traced() {
		o.tracker, _ = NewTracker()
		o.tracker.Start()
	}
	return o
}

func (o *observer) stop() {
	if o.hooked() {
		hearing.Lock()
		hearing.jobs = slices.DeleteFunc(slices.Clone(hearing.jobs), func(other *observer) bool { return other == o })
		hearing.Unlock()
	}
	if o.tracker != nil {
		o.tracker.Stop()
	}
	o.settle()
}

// settle gives the job's inputs all that it is known to depend on so far.
func (o *observer) settle() {
	var deps Deps
	used := o.reach
	if o.tracker != nil {
		used = o.tracker.called(o.roots, o.reach)
		last := o.lastCalled.Load()
		if last == nil || !slices.Equal(last.set, used) {
			last = &calledSet{used, o.index.Hashes(used)}
			o.lastCalled.Store(last)
		}
		deps.Called = last.hashes
	}
	for _, d := range o.reads.doubts {
		if (used == nil || used[d.node]) && (!d.traceable || !o.hooked()) {
			deps.Doubts = append(deps.Doubts, d.text)
		}
	}
	w := o.inputs.watcher
	for _, name := range sharedWith(o.job, o.revision, used) {
		if entry, ignored := w.ignores(name); ignored {
			o.inputs.ignore(entry)
		} else {
			o.inputs.pin(name, w.pinned(name, time.Time{}))
		}
	}
	o.forgetOwnFiles()
	o.inputs.inherit(deps)
}

// notices are the doubts, each with its fix.
func (r *revision) notices() (notices []string) {
	for _, d := range r.reads.doubts {
		if d.fix != "" && (!d.traceable || !r.hooked()) {
			notices = append(notices, d.text+", so a job that gets there is never reused; "+d.fix)
		}
	}
	return notices
}

func goroutineID() string {
	var header [32]byte // "goroutine 12 [running]:"
	return string(bytes.Fields(header[:runtime.Stack(header[:], false)])[1])
}

// What the functions of package os do with a name, beside reading it.
var (
	creating   = []string{"os.Create", "os.WriteFile", "os.CreateTemp", "os.Rename"}
	incidental = []string{"os.RemoveAll", "os.MkdirAll", "os.MkdirTemp", "os.Getwd", "os.Chdir", "os.StartProcess", "os.Executable"}
)

// hear credits a read to the job on whose goroutine it is made, or else to all that are running.
func hear(e probe.Event, x *index.Index, outside *watcher) {
	from := originOfRead(e.Stack, x)
	if from.plumbing || slices.Contains(incidental, from.api) {
		return
	}
	hearing.Lock()
	jobs := hearing.jobs
	hearing.Unlock()
	if from.onJob && len(jobs) > 1 {
		id := goroutineID()
		if i := slices.IndexFunc(jobs, func(o *observer) bool { return o.goroutine == id }); i >= 0 {
			jobs = jobs[i : i+1]
		}
	}
	if len(jobs) == 0 && !from.shared {
		return
	}
	kind, name, file := envWitness, e.Name, ""
	if e.Op != probe.Getenv {
		if e.Dir != "" && e.Dir != outside.dir {
			name = filepath.Join(e.Dir, name)
		}
		file, _ = filepath.Abs(name)
		info, err := os.Stat(name)
		switch kind = inputWitness; {
		case slices.Contains(creating, from.api), err != nil && from.writes:
			kind = ""
		case from.writes:
			return
		case e.Op == probe.Stat && strings.HasSuffix(from.api, ".Stat"):
			kind = statWitness
		case e.Op == probe.Stat:
			kind = linkWitness
		case err == nil && info.IsDir():
			kind = listingWitness
		}
	}
	if isPlumbing(kind, name) || file != "" && isOwnFile(file) {
		return
	}
	for _, o := range jobs {
		if !e.Time.IsZero() {
			break
		}
		if own := o.hear(kind, name, file, from); own {
			return
		}
	}
	if from.shared && kind != "" {
		outside.share(from, Callable{}, e.Time, outside.names(kind, name)...)
	}
}

var ownDir = sync.OnceValue(gocmd.CacheDir)

func isOwnFile(file string) bool {
	return ownDir() != "" && strings.HasPrefix(file, ownDir()+string(filepath.Separator))
}

// hear records a read of that kind, or with no kind the creation of a file. It
// reports whether the file is the job's own.
func (o *observer) hear(kind, name, file string, from *origin) (own bool) {
	w := o.inputs.watcher
	o.mu.Lock()
	defer o.mu.Unlock()
	if kind == "" {
		o.created[file] = true
	}
	if o.created[file] || file != "" && w.hashes.Skip(file) {
		return true
	}
	for _, witness := range w.names(kind, name) {
		if entry, ignored := w.ignores(witness); ignored {
			o.inputs.ignore(entry)
		} else if _, known := o.heard[witness]; !known && o.inputs.snapshot(witness).Digest == "" {
			o.heard[witness] = file
			o.inputs.add(witness)
		}
		// Only the flags, which the hook is not told, say whether this creates the file.
		if from.api == "os.OpenFile" && o.inputs.snapshot(witness).Digest == filehash.Absent {
			o.heard[witness] = mayCreate + file
		}
	}
	return false
}

const mayCreate = "?"

// declared keeps what the job gave to Input from being taken for its own.
func (o *observer) declared(names []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, name := range names {
		delete(o.heard, name)
	}
}

// forgetOwnFiles drops what the job looked at before or after making it.
func (o *observer) forgetOwnFiles() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for witness, file := range o.heard {
		file, opened := strings.CutPrefix(file, mayCreate)
		if file == "" {
			continue
		}
		first := o.inputs.snapshot(witness)
		info, err := os.Stat(file)
		made := first.Digest == filehash.Absent && (o.created[file] || err == nil && (opened || info.IsDir()))
		// The filesystem's clock lags by up to a tick.
		const tick = 10 * time.Millisecond
		isNew := first.Changed > o.began.Add(-tick).UnixNano()
		if made || isNew && (err != nil && o.madeBelow(file) || err == nil && info.IsDir() && o.filled(file)) {
			o.inputs.forget(witness)
		}
	}
}

// madeBelow reports whether a file that has gone again was scratch: made by the
// job or its subprocess, rather than an input that somebody deleted.
func (o *observer) madeBelow(file string) bool {
	_, err := os.Stat(filepath.Dir(file))
	return err != nil || o.created[file] || filepath.Dir(file) == filepath.Clean(os.TempDir())
}

// filled reports whether a directory holds only what the job put there.
func (o *observer) filled(dir string) bool {
	entries, _ := os.ReadDir(dir)
	return len(entries) > 0 && !slices.ContainsFunc(entries, func(e os.DirEntry) bool { return !o.created[filepath.Join(dir, e.Name())] })
}
