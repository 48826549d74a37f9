package krum

import (
	"slices"
	"sync"
	"time"

	"krum/internal/filehash"
	"krum/internal/index"
)

// A file that an initialiser or a cache has read serves every later job in the
// process, though none of them opens it. Each such job depends on the file as
// it was then.

// A sharedRead is one of those reads, and who depends on it.
type sharedRead struct {
	name   string // of the witness
	node   index.ID
	module string   // if a dependency made the read for itself; otherwise node did
	job    Callable // if there is no index: the function whose job made it
}

// A pin is what a witness was when the process first read it.
type pin struct {
	snapshot filehash.Snapshot
	err      error
}

var shared struct {
	sync.Mutex
	reads []sharedRead
	known map[sharedRead]bool
	pins  sync.Map // name → func() pin
}

// pinned looks at a witness once in the process. If it was read at an earlier
// time, it must not have changed since.
func (w *watcher) pinned(name string, read time.Time) pin {
	once, _ := shared.pins.LoadOrStore(name, sync.OnceValue(func() pin {
		snapshot, err := w.look(name)
		if err == nil && !read.IsZero() && snapshot.Changed > read.UnixNano() {
			err = textError(printable(name) + " changed after the program had read it")
		}
		return pin{snapshot, err}
	}))
	return once.(func() pin)()
}

type textError string

func (e textError) Error() string { return string(e) }

// share notes a read that was made at a time, or is about to be if that is zero.
func (w *watcher) share(from *origin, job Callable, read time.Time, names ...string) {
	for _, name := range names {
		w.pinned(name, read)
		r := sharedRead{name: name, node: from.node, module: from.module, job: job}
		shared.Lock()
		if !shared.known[r] {
			if shared.known == nil {
				shared.known = map[sharedRead]bool{}
			}
			shared.known[r], shared.reads = true, append(shared.reads, r)
		}
		shared.Unlock()
	}
}

// sharedWith returns the witnesses that were read for a job that used this code.
func sharedWith(job Callable, r *revision, used index.Set) (names []string) {
	shared.Lock()
	defer shared.Unlock()
	for _, read := range shared.reads {
		applies := read.job == job
		if used != nil && read.module != "" {
			applies = slices.Contains(r.modules, read.module)
		} else if used != nil {
			applies = used[read.node]
		}
		if applies {
			names = append(names, read.name)
		}
	}
	return names
}
