package source

import (
	"go/types"
	"path"
	"slices"
	"strings"

	"krum/internal/lazy"
)

// This file says what the standard library does with the memory that it is
// handed. What is not listed as harmless or as a read counts as a write.

var (
	// The state of these types is no part of a result.
	harmlessTypes = lazy.OneOf(
		`sync\.(Mutex|RWMutex|Once|WaitGroup|Pool|Cond|Locker)`, `context\.(Context|CancelFunc|CancelCauseFunc)`,
		`log\.Logger`, `log/slog\.(Logger|Handler|LevelVar|Level)`, `io\.(Writer|WriteCloser)`, `text/tabwriter\.Writer`,
		`testing\.(T|B|F|TB)`, `expvar\.\w+`, `krum\.(Store|Options|Metric|Checkpoint)`,
		`go\.uber\.org/zap\.\w*Logger`, `github\.com/(rs/zerolog|sirupsen/logrus|go-logr/logr|charmbracelet/log)\.(Logger|Entry)`,
		`golang\.org/x/sync/(semaphore\.Weighted|singleflight\.Group)`)
	// Values of these types cannot be changed through a copy.
	immutableTypes = lazy.OneOf(
		`error`, `time\.(Time|Location)`, `reflect\.Type`, `embed\.FS`, `io/fs\.FS`, `strings\.Replacer`,
		`encoding/base(32|64)\.Encoding`, `encoding/binary\.ByteOrder`,
		`image/color\.(Color|Model)`, `net/netip\.\w+`, `unique\.Handle`, `net/http\.Client`)

	// These call the funcs that they are handed before they return, and keep none.
	callsAtOnce = lazy.OneOf(`(sort|slices|maps|strings|bytes)\.\w+`, `(path/filepath|io/fs)\.Walk(Dir)?`, `sync\.(Once\.Do|Map\.Range)`, `math/rand(/v2)?\.(Rand\.)?Shuffle`)

	// These write to their first argument, but not to what its elements point to.
	writesFirst = lazy.OneOf(
		`sort\.(Ints|Float64s|Strings|Slice|SliceStable)`, `slices\.(Sort|SortFunc|SortStableFunc|Reverse|Insert|Delete|DeleteFunc|Compact|CompactFunc|Replace)`,
		`maps\.(Copy|Insert|DeleteFunc)`)
	// These write to the slice that they are handed.
	writesSlice = lazy.New(`\.(Read|Put|Append|Fill|Encode$|Decode$|EncodeRune|Sum$|CopyBuffer|XOR|Seal|Open$|Sort$|Swap$)`)
	// These write to the named parameter, or keep it to write later.
	writesParameter = lazy.OneOf(
		`math/big\.(Int\.(QuoRem r|DivMod m|GCD [xy]|SetBits abs)|Float\.(Int z|Rat z|MantExp mant))`,
		`bytes\.Buffer\.ReadFrom r`, `bufio\.Scanner\.Buffer buf`)
	// These only look at their arguments.
	readsArguments = lazy.OneOf(
		`fmt\.(Print|Sprint|Fprint|Append|Error)\w*`, `(log|log/slog|testing|strings|bytes|slices|maps|cmp|unicode|time|context|image/color|hash/crc32|hash/crc64)\..*`,
		`errors\.(Is|Join|Unwrap)`, `reflect\.(DeepEqual|TypeOf)`, `sort\.(Search|Find|\w*Sorted)\w*`, `runtime\.KeepAlive`,
		`encoding/\w+\.(Marshal\w*|Encoder\.Encode|Write|Writer\.\w+)`, `(text|html)/template\.Template\.Execute\w*`, `math/big\.(Int|Float|Rat)\.\w+`, `sync\.Map\.\w+`)
	// These only look at their receivers.
	readsReceiver = lazy.OneOf(
		`.*\.(String|Error|Len|Cap|Size|At|Bounds|Front|Back|Lookup|Less|Search|Load|Get|Has|Name)`, `container/list\.Element\.\w+`,
		`math/big\.\w+\.(Cmp\w*|Sign|Bit|BitLen|Bytes|Int64|Uint64|Float32|Float64|Int|Is\w+|Text|Num|Denom|Prec|ProbablyPrime)`,
		`(text|html)/template\.Template\.(Execute\w*|Clone)`, `bytes\.Buffer\.Bytes`, `sync\.Map\.Range`, `image/color\..*`, `net/url\.URL\.\w+`)
	// These return new memory, though its elements may point where their argument's did.
	copies = lazy.OneOf(`(slices|maps|bytes)\.(Clone|Collect|Concat|Repeat|Sorted\w*)`, `bytes\.(Join|Replace\w*|To\w+|Map)`, `.*\.Clone`)
	// These may return what they are handed, or a part of it.
	returnsArgument = lazy.OneOf(`(slices|maps|cmp|iter)\.\w+`, `bytes\.(Trim|Split|Cut|Fields|Lines|NewBuffer)\w*`, `sort\.Reverse`,
		`regexp\.Regexp\.(Find(All)?(Submatch)?|Expand\w*)`, `bufio\.Scan\w+`)

	// These give each run of a program another value.
	variesByRun = lazy.OneOf(
		`time\.(Now|Since|Until)`, `os\.(Getpid|Getppid|Getuid|Hostname|Getwd|Executable|User\w+Dir)`, `os/user\.\w+`, `crypto/rand\.\w+`, `hash/maphash\.MakeSeed`,
		`math/rand(/v2)?\.(N|Int\w*|Uint\w*|Float\w+|NormFloat64|ExpFloat64|Perm|Shuffle|Read)`)
	// A function with such a name changes its package's own state.
	setterName = lazy.New(`^(Must)?(Set|Unset|Register|Use|Seed|Init|Configure|Enable|Disable|Reset|AddExtensionType|Chdir|Clearenv|Handle)([A-Z]|env|$)`)
)

// keepsRegexp reports whether a function is one of the methods that leave a regexp as it is.
func keepsRegexp(function string) bool {
	method, ok := strings.CutPrefix(function, "regexp.Regexp.")
	return ok && method != "Longest" && method != "UnmarshalText"
}

func isFlagPackage(p *types.Package) bool {
	return p != nil && (p.Path() == "flag" || p.Path() == "github.com/spf13/pflag")
}

func isLogPackage(p *types.Package) bool {
	return slices.Contains([]string{"log", "slog", "zap", "zerolog", "logrus", "glog", "logr"}, path.Base(p.Path()))
}

// harmless reports whether nothing that a value of the type holds can reach a result.
func harmless(t types.Type) bool {
	if name := nameOf(t); name != "" && harmlessTypes.MatchString(name) {
		return true
	}
	switch t := t.Underlying().(type) {
	case *types.Pointer:
		_, again := t.Elem().Underlying().(*types.Pointer)
		_, array := t.Elem().Underlying().(*types.Array)
		return harmlessTypes.MatchString(nameOf(t.Elem())) || !again && !array && harmless(t.Elem())
	case *types.Array:
		return harmlessTypes.MatchString(nameOf(t.Elem()))
	case *types.Chan: // a semaphore
		s, ok := t.Elem().Underlying().(*types.Struct)
		return ok && s.NumFields() == 0
	case *types.Struct:
		return t.NumFields() == 0
	}
	return false
}

// shares reports whether a copy of a value can change what the original refers to.
func shares(t types.Type) bool {
	switch u := t.Underlying().(type) {
	case *types.Basic:
		return u.Kind() == types.UnsafePointer
	case *types.Struct, *types.Array, *types.Tuple:
		return slices.ContainsFunc(parts(u), shares) && !isInert(t)
	}
	return !isInert(t)
}

func isInert(t types.Type) bool {
	name := nameOf(t)
	// A pointer to an error or a time can be assigned through.
	_, pointer := types.Unalias(t).(*types.Pointer)
	assignable := pointer && name != "" && (name == "time.Time" || types.IsInterface(namedOf(t)))
	return harmless(t) || name != "" && !assignable && immutableTypes.MatchString(name)
}
