// Package index describes a program's own declarations as plain data: a hash of
// each, what it can reach, and what it reads. Package source builds an index.
package index

import (
	"bytes"
	"encoding/gob"
	"io"
	"path"
	"sync"
)

// An Index is a graph of declarations. It is safe for concurrent use.
type Index struct {
	Nodes   []Node
	Modules []string        // the owned modules
	Owned   map[string]bool // the owned packages, by import path
	// Types gives the nodes that a value brings when it is held in an interface,
	// by the name that package reflect has for its type.
	Types map[string][]ID
	// Dependencies gives the modules behind each package that is not owned.
	Dependencies map[string][]string
	// Writes holds the calls that open a file only to write it, as "base.go:12".
	Writes map[string]bool
	// Fills holds, in the same form, the calls whose results go into a cache.
	Fills map[string]bool
	// Main is func main, or Start in a test.
	Main ID

	once   sync.Once
	byName map[string]ID
	byFile map[string][]ID
}

// An ID is a position in Index.Nodes.
type ID int32

// Start is the node that every job reaches: the initialisers whose effects
// cannot be confined to a variable or a dependency.
const Start ID = 0

// Kind says what a node stands for.
type Kind uint8

const (
	Data    Kind = iota // a constant, a type, a package's C and assembly, or a package that is not owned
	Func                // a function or method
	Literal             // a func literal that can be a job, or that an initialiser stores
	Init                // an init function
	Var                 // a package variable, with its initialiser
	Methods             // what can be called on a type through an interface
)

// A Node is a declaration, or something else that a result can depend on.
type Node struct {
	Name  string // unique, such as "study/agg.Krum.Aggregate"
	Kind  Kind
	Hash  string // of its own meaning; empty if it is no part of any key
	Edges []ID   // what it mentions, and the initialisers and fillers that write it

	Package   string
	File      string // with slashes; relative to the main module, if it is inside
	Line, End int

	Probed   bool      // a traced build notes when it is entered
	Feeds    bool      // it takes part in computing what some cache holds
	Reads    []Read    // what it takes from outside the program
	Captures []Capture // a literal's free variables, or a method's receiver

	// The rest is about variables.
	Pointer bool    // it points to a number, a bool or a string, as a flag does
	SetAt   string  // where it is given a value that differs from run to run, if anywhere
	Writers []Write // the code that can change it once main has begun
	Feeders []ID    // if it is a cache, the code that computes what it holds
	Open    bool    // it is a cache that is also fed by code that a caller hands in
}

// A Write is a place where a variable is changed.
type Write struct {
	By   ID     // Start if the code is not owned
	At   string // file and line
	Fill bool   // it fills a cache, with what any other job would have put there
}

// A Capture is a value that a function carries, and that its source cannot show.
type Capture struct {
	Name    string
	Line    int
	Pointer bool // it points to a number, a bool or a string, as a flag does
}

// ReadKind says what sort of thing is read.
type ReadKind uint8

const (
	File         ReadKind = iota // the file or directory at Name
	Handed                       // the same, but a dependency is given the path
	Listing                      // the names in the directory at Name
	Stat                         // what kind of thing is at Name, and its size
	Link                         // the same, or where it leads if it is a symbolic link
	Sizes                        // the sizes of what a Listing found
	Env                          // the environment variable Name
	ComputedFile                 // a path of which the source shows only the start, Name
	ComputedEnv                  // a variable that the source does not name
	Unseen                       // something that not even a traced build sees; Name says what
)

// Subprocess is the Name of the Unseen read that starts one.
const Subprocess = "a subprocess"

// When says whether a read's result can outlive the job that made it.
type When uint8

const (
	InJob  When = iota
	Cached      // a job may make the read for later jobs
	Early       // it may be made before any job
)

// A Read is a place where code takes a value from outside the program.
type Read struct {
	Kind ReadKind
	When When
	Name string
	At   string // file and line
	In   string // the name of the node that makes the call, which may be a helper of the one that holds the Read
}

// Encode returns the index as bytes, for the same version of krum to decode.
func (x *Index) Encode() ([]byte, error) {
	var b bytes.Buffer
	err := gob.NewEncoder(&b).Encode(x)
	return b.Bytes(), err
}

// Decode reads what Encode wrote.
func Decode(r io.Reader) (*Index, error) {
	x := new(Index)
	return x, gob.NewDecoder(r).Decode(x)
}

func (x *Index) prepare() {
	x.once.Do(func() {
		x.byName, x.byFile = make(map[string]ID, len(x.Nodes)), map[string][]ID{}
		for i := range x.Nodes {
			n := &x.Nodes[i]
			x.byName[n.Name] = ID(i)
			if n.End > 0 {
				base := path.Base(n.File)
				x.byFile[base] = append(x.byFile[base], ID(i))
			}
		}
	})
}

// Lookup finds a node by its name.
func (x *Index) Lookup(name string) (ID, bool) {
	x.prepare()
	id, ok := x.byName[name]
	return id, ok
}

// At returns the declarations around a line, in every file of that base name.
func (x *Index) At(file string, line int) []ID {
	x.prepare()
	var found []ID
	for _, id := range x.byFile[path.Base(file)] {
		if n := &x.Nodes[id]; n.Line <= line && line <= n.End {
			found = append(found, id)
		}
	}
	return found
}

// PackageNode names the node of a package that is not owned.
func PackageNode(importPath string) string { return packagePrefix + importPath }

const packagePrefix = "package "
