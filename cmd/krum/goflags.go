package main

import (
	"slices"
	"strings"
)

// goArgs is a command line of go run, go build or go test, taken apart.
type goArgs struct {
	dir      string   // from -C
	build    []string // the flags that decide what is compiled
	other    []string // the flags for this verb alone
	packages []string
	rest     []string // for the program

	env      []string // from --target
	noProbes bool
	ldflags  string
	output   string
	own      map[string][]string // the flags of plan and submit
}

var (
	ownFlags = map[string][]string{"plan": {"json"}, "submit": {"shards", "limit", "sbatch", "wait"}}

	buildFlags = strings.Fields("a race msan asan cover trimpath linkshared modcacherw buildvcs")
	// These take a value.
	buildValueFlags = strings.Fields("p covermode coverpkg asmflags buildmode compiler gccgoflags gcflags installsuffix ldflags mod modfile pgo pkgdir tags toolexec")
	otherValueFlags = strings.Fields(`shards limit sbatch C o exec overlay target vet run skip list count bench benchtime timeout cpu parallel shuffle fuzz fuzztime
		fuzzminimizetime outputdir trace coverprofile cpuprofile memprofile memprofilerate blockprofile blockprofilerate mutexprofile mutexprofilefraction`)
)

func parseGoArgs(verb string, args []string) (*goArgs, error) {
	g := &goArgs{own: map[string][]string{}}
	runs := verb != "build" && verb != "test"
	for len(args) > 0 {
		arg := args[0]
		if arg == "-args" || arg == "--args" {
			g.rest = args
			break
		}
		if args = args[1:]; !strings.HasPrefix(arg, "-") {
			g.packages = append(g.packages, arg)
			// go run takes one package, or several files.
			if more := len(args) > 0 && strings.HasSuffix(arg, ".go") && strings.HasSuffix(args[0], ".go"); runs && !more {
				g.rest = args
				break
			}
			continue
		}
		name, value, joined := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		if !joined && (slices.Contains(buildValueFlags, name) || slices.Contains(otherValueFlags, name)) {
			if len(args) == 0 {
				return nil, usagef("the flag -%s needs a value", name)
			}
			value, arg, args = args[0], arg+"="+args[0], args[1:]
		}
		if slices.Contains(ownFlags[verb], name) {
			g.own[name] = append(g.own[name], value)
		} else if err := g.addFlag(name, value, arg); err != nil {
			return nil, err
		}
	}
	if len(g.packages) == 0 && runs {
		return nil, usagef("%s takes a package, or its files", verb)
	} else if len(g.packages) == 0 {
		g.packages = []string{"."}
	}
	return g, nil
}

func (g *goArgs) addFlag(name, value, flag string) error {
	switch {
	case name == "C":
		g.dir = value
	case name == "o":
		g.output = value
	case name == "no-probes":
		g.noProbes = true
	case name == "overlay":
		return usagef("-overlay cannot be used: a traced build needs it for itself")
	case name == "target":
		system, arch, ok := strings.Cut(value, "/")
		if !ok {
			return usagef("--target takes GOOS/GOARCH, such as linux/arm64")
		}
		g.env = []string{"GOOS=" + system, "GOARCH=" + arch}
	case slices.Contains(buildFlags, name) || slices.Contains(buildValueFlags, name):
		if g.build = append(g.build, flag); name == "ldflags" {
			g.ldflags = value
		}
	default:
		g.other = append(g.other, flag)
	}
	return nil
}

func (g *goArgs) namesFiles() bool { return strings.HasSuffix(g.packages[0], ".go") }
