package stories

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// A unit is a declaration of one kind, behind a function that gives its number
// and calls other units.
type unit struct {
	kind, number int
	calls        []int
	branch       int // the call that is never made; -1 for none
	comments     int
}

// Each kind is spelled with the unit's name, its number and its calls.
var unitKinds = []string{
	"func %[1]s() int { return %[2]d%[3]s }",
	"const %[1]sK = %[2]d\nfunc %[1]s() int { return %[1]sK%[3]s }",
	"var %[1]sV = []int{%[2]d}\nfunc %[1]s() int { return %[1]sV[0]%[3]s }",
	"var %[1]sV int\nfunc init() { %[1]sV = %[2]d }\nfunc %[1]s() int { return %[1]sV%[3]s }",
	"type %[1]sT struct{}\nfunc (%[1]sT) Get() int { return %[2]d%[3]s }\nfunc %[1]s() int { var g getter = %[1]sT{}; return g.Get() }",
	"var %[1]sM = map[int]func() int{0: func() int { return %[2]d%[3]s }}\nfunc %[1]s() int { return %[1]sM[0]() }",
	"func %[1]sG[T int]() T { return %[2]d }\nfunc %[1]s() int { return %[1]sG[int]()%[3]s }",
	"type %[1]sT [%[2]d]bool\nfunc %[1]s() int { return len(%[1]sT{})%[3]s }",
	"var %[1]sO = sync.OnceValue(func() int { return %[2]d%[3]s })\nfunc %[1]s() int { return %[1]sO() }",
	"type %[1]sT struct{}\nfunc (%[1]sT) String() string { return strconv.Itoa(%[2]d%[3]s) }\nfunc %[1]s() int { n, _ := strconv.Atoi(fmt.Sprint(%[1]sT{})); return n }",
}

// An island is one job's units, of which it reaches some.
type island []unit

const unitsPerIsland = 8

func newIsland(rng *rand.Rand) island {
	units := make(island, unitsPerIsland)
	for i := range units {
		units[i] = unit{kind: rng.IntN(len(unitKinds)), number: 1 + rng.IntN(99), branch: -1}
		for j := i + 1; j < len(units); j++ {
			if chance := rng.IntN(20); chance < 5 {
				units[i].calls = append(units[i].calls, j)
			} else if chance < 8 {
				units[i].branch = j
			}
		}
	}
	return units
}

// reach returns the units that the job calls, or with branches, that it might.
func (units island) reach(branches bool) []int {
	reached := []int{0}
	for i := 0; i < len(reached); i++ {
		u := units[reached[i]]
		if reached = append(reached, u.calls...); branches && u.branch >= 0 {
			reached = append(reached, u.branch)
		}
	}
	return reached
}

func programOf(islands []island, rng *rand.Rand) string {
	var declarations, jobs []string
	for i, units := range islands {
		name := func(u int) string { return fmt.Sprintf("i%du%d", i, u) }
		for j, u := range units {
			calls := ""
			for _, callee := range u.calls {
				calls += " + " + name(callee) + "()"
			}
			if u.branch >= 0 {
				calls += fmt.Sprintf(" + func() int { if never() { return %s() }; return 0 }()", name(u.branch))
			}
			declarations = append(declarations, strings.Repeat("// note\n", u.comments)+fmt.Sprintf(unitKinds[u.kind], name(j), u.number, calls))
		}
		declarations = append(declarations, fmt.Sprintf("func job%d(ctx context.Context, _ int) error { return lab.Put(ctx, %s()) }", i, name(0)))
		jobs = append(jobs, fmt.Sprintf("lab.Sweep(\"%d\", job%[1]d, nil, 0)", i))
	}
	rng.Shuffle(len(declarations), func(a, b int) { declarations[a], declarations[b] = declarations[b], declarations[a] })
	return "package main\nimport (\"context\"; \"fmt\"; \"strconv\"; \"sync\"; \"study/lab\")\ntype getter interface{ Get() int }\nfunc never() bool { return false }\n" +
		"func main() {\ndefer lab.Check()\n" + strings.Join(jobs, "\n") + "\n}\n" + strings.Join(declarations, "\n") + "\n"
}

// Each round shuffles the declarations and makes one random edit for each job.
// Package lab compares every skipped job with a fresh run.
func TestMutations(t *testing.T) {
	for build, command := range builds {
		t.Run(build, func(t *testing.T) {
			t.Parallel()
			rng, dir := rand.New(rand.NewPCG(3, 4)), t.TempDir()
			newModule(dir)
			islands := make([]island, 100)
			for i := range islands {
				islands[i] = newIsland(rng)
			}
			study := func() map[string]job {
				write(dir+"/main.go", programOf(islands, rng))
				out := run(t, dir, append(command, ".")...)
				if strings.Contains(out, "STALE") || strings.Contains(out, "krum:") {
					t.Fatal(out)
				}
				return jobsIn(out)
			}
			met, before := map[string]int{}, study()
			for round := range 5 {
				edits := make([]string, len(islands))
				for i, units := range islands {
					edits[i] = units.mutate(rng, round)
				}
				after := study()
				for i, edit := range edits {
					was, is := before[fmt.Sprint(i)], after[fmt.Sprint(i)]
					if met[edit]++; strings.HasPrefix(edit, "called") != (was.value != is.value) {
						t.Fatalf("job %d, %s: the value went from %s to %s", i, edit, was.value, is.value)
					}
					if mustSkip := edit == "comment" || edit == "out of reach"; mustSkip && is.outcome != "skipped" {
						t.Errorf("job %d ran after an edit that is %s: %s", i, edit, is.reasons)
					} else if edit == "not entered" && is.outcome == "skipped" {
						met["spared"]++
					}
				}
				before = after
			}
			kinds := []string{"comment", "out of reach", "not entered"}
			for kind := range unitKinds {
				kinds = append(kinds, fmt.Sprint("called ", kind))
			}
			for _, kind := range kinds {
				if met[kind] < 10 {
					t.Errorf("only %d edits were %q", met[kind], kind)
				}
			}
			if want := map[string]int{"traced": met["not entered"]}[build]; met["spared"] != want {
				t.Errorf("%d jobs were spared an edit that they never entered, want %d", met["spared"], want)
			}
		})
	}
}

func (units island) mutate(rng *rand.Rand, round int) (edit string) {
	i := rng.IntN(len(units))
	if rng.IntN(10) == 0 {
		units[i].comments++
		return "comment"
	}
	units[i].number += 100 << round
	switch {
	case slices.Contains(units.reach(false), i):
		return fmt.Sprint("called ", units[i].kind)
	case slices.Contains(units.reach(true), i):
		return "not entered"
	}
	return "out of reach"
}
