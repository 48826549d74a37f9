package probe

import (
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

// Logger is internal/testlog.Interface, through which package os tells
// "go test" what a test has read.
type Logger interface {
	Getenv(name string)
	Stat(path string)
	Open(path string)
	Chdir(dir string)
}

// Hook takes the place of the test log in a traced build.
var Hook Logger = hook{}

// Op is what a program did.
type Op uint8

const (
	Getenv Op = iota
	Stat
	Open
)

// An Event is one look at a file or a variable. It comes before the look.
type Event struct {
	Op    Op
	Name  string
	Stack Stack
	Dir   string    // the working directory, if the event was kept for later
	Time  time.Time // likewise
}

// A Stack is program counters, innermost first, in a form that can key a map.
type Stack string

// Callers returns the caller's stack.
func Callers() Stack {
	for size := 48; ; size *= 4 {
		pcs := make([]uintptr, size)
		if n := runtime.Callers(2, pcs); n < size {
			return Stack(unsafe.Slice((*byte)(unsafe.Pointer(&pcs[0])), uintptr(n)*unsafe.Sizeof(pcs[0])))
		}
	}
}

// Frames resolves the stack.
func (s Stack) Frames() *runtime.Frames {
	pcs := make([]uintptr, uintptr(len(s))/unsafe.Sizeof(uintptr(0)))
	copy(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(pcs))), len(s)), s)
	return runtime.CallersFrames(pcs)
}

// mostKept bounds the memory that a program spends before its first sweep.
const mostKept = 200_000

var (
	listener atomic.Pointer[func(Event)]

	mu   sync.Mutex
	kept map[Event]time.Time
	lost bool
)

type hook struct{}

func (hook) Getenv(name string) { hear(Getenv, name) }
func (hook) Stat(path string)   { hear(Stat, path) }
func (hook) Open(path string)   { hear(Open, path) }
func (hook) Chdir(string)       {}

func hear(op Op, name string) {
	e := Event{Op: op, Name: name, Stack: Callers()}
	if listener.Load() != nil || !keep(e) {
		(*listener.Load())(e)
	}
}

func keep(e Event) bool {
	mu.Lock()
	defer mu.Unlock()
	if listener.Load() != nil {
		return false
	}
	if e.Op != Getenv && !filepath.IsAbs(e.Name) {
		e.Dir, _ = syscall.Getwd() // os.Getwd would come back here
	}
	if kept == nil {
		kept = map[Event]time.Time{}
	}
	if _, known := kept[e]; !known && len(kept) < mostKept {
		kept[e] = time.Now()
	} else if !known {
		lost = true
	}
	return true
}

// Listen gives listen each event so far, and from then on each as it happens,
// on the goroutine that makes it. It reports whether none was or will be missed.
func Listen(listen func(Event)) (complete bool) {
	if !Carried.Hooked {
		return false
	}
	const canary = "KRUM_HOOK"
	os.Getenv(canary)
	mu.Lock()
	listener.Store(&listen)
	backlog := kept
	kept = nil
	mu.Unlock()
	for e, at := range backlog {
		complete = complete || e.Name == canary
		e.Time = at
		listen(e)
	}
	return complete && !lost
}
