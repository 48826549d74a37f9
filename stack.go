package krum

import (
	"fmt"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"

	"krum/internal/index"
	"krum/internal/lazy"
	"krum/internal/probe"
	"krum/internal/program"
	"krum/internal/source"
)

// An origin is what a stack says about a read.
type origin struct {
	api      string // the function of package os that was called
	plumbing bool   // it is krum's own read, or the standard library's
	writes   bool   // the source shows that the file is opened only for writing
	onJob    bool   // it is on a job's own goroutine
	shared   bool   // its result can outlive the job
	node     index.ID
	module   string // set if a dependency keeps the result, in place of node
}

var (
	origins sync.Map // originKey → *origin

	// These packages read files and variables only to find their way about the machine.
	plumbingPackages = lazy.New(`^(os/(exec|user|signal)|net|net/http|mime|time|testing|crypto/.*|runtime/.*|internal/godebug|vendor/.*)$`)
	onceFrame        = lazy.New(`^sync\.(\(\*Once\)|Once(Func|Value))`)
)

type originKey struct {
	stack probe.Stack
	index *index.Index
}

// originOfRead examines the stack of a read. The index may be nil.
func originOfRead(stack probe.Stack, x *index.Index) *origin {
	if o, ok := origins.Load(originKey{stack, x}); ok {
		return o.(*origin)
	}
	var frames []runtime.Frame
	for iterator, more := stack.Frames(), true; more; {
		var frame runtime.Frame
		frame, more = iterator.Next()
		frames = append(frames, frame)
	}
	o := new(origin)
	o.findCaller(frames, x)
	o.findKeeper(frames, x)
	origins.Store(originKey{stack, x}, o)
	return o
}

func siteOf(frame runtime.Frame) string { return fmt.Sprint(path.Base(frame.File), ":", frame.Line) }

// findCaller looks at the frames up to the first that is the user's or a dependency's.
func (o *origin) findCaller(frames []runtime.Frame, x *index.Index) {
	inOS := true
	for _, frame := range frames {
		pkg := program.PackageOf(frame.Function)
		switch {
		case pkg == "krum/internal/probe" || pkg == "internal/testlog":
			continue
		case pkg == "os" && inOS:
			o.api = frame.Function
			continue
		case inOS:
			inOS = false
			o.writes = x != nil && x.Writes[siteOf(frame)]
			// What the machine is asked on the user's behalf, as by http.ServeFile, is no plumbing.
			o.plumbing = plumbingPackages.MatchString(pkg) && !strings.Contains(frame.Function, "Dir.Open") && !strings.HasPrefix(pkg, "crypto/tls")
		}
		if source.IsLibrary(pkg) {
			o.plumbing = true
			return
		}
		if x != nil && x.Owned[pkg] || moduleOf(pkg) != "" && !slices.Contains(libraryModules, moduleOf(pkg)) {
			return
		}
	}
}

// findKeeper looks for an initialiser or a cache, which keeps what is read.
func (o *origin) findKeeper(frames []runtime.Frame, x *index.Index) {
	var outermost, feeder index.ID // of the owned declarations so far
	for i, frame := range frames {
		keeper := frames[max(i-1, 0)]
		id, owned := nodeOfFrame(x, frame)
		if owned {
			if outermost = id; x.Nodes[id].Feeds {
				feeder = id
			}
		}
		switch {
		case strings.HasPrefix(frame.Function, "krum.protect"):
			o.onJob = true
			return
		case o.shared:
			continue
		case owned && x.Fills[siteOf(frame)]:
			keeper = frame
		case onceFrame.MatchString(frame.Function) && program.PackageOf(keeper.Function) != "sync":
		case strings.HasPrefix(frame.Function, "runtime.doInit"):
		default:
			continue
		}
		o.shared, o.node = true, outermost
		if pkg := program.PackageOf(keeper.Function); x != nil && !x.Owned[pkg] {
			o.module = moduleOf(pkg)
			o.shared = o.module != "" && o.module != "krum"
		}
	}
	// A goroutine that a cache's code started has nothing else on its stack to show it.
	if !o.shared && feeder != index.Start {
		o.shared, o.node, o.module = true, feeder, ""
	}
}

// nodeOfFrame returns the innermost owned declaration around a frame's line.
func nodeOfFrame(x *index.Index, frame runtime.Frame) (id index.ID, ok bool) {
	if x == nil {
		return 0, false
	}
	pkg := program.PackageOf(frame.Function)
	for _, around := range x.At(frame.File, frame.Line) {
		n := &x.Nodes[around]
		if n.Kind != index.Data && (n.Package == pkg || strings.HasSuffix(frame.File, "/"+n.File)) && x.Owned[pkg] && (!ok || n.Line >= x.Nodes[id].Line) {
			id, ok = around, true
		}
	}
	return id, ok
}
