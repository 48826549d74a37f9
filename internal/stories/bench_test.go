package stories

import (
	"fmt"
	"strings"
	"testing"

	"krum/internal/paired"
)

// largeStudy has 20,000 lines: 2,000 functions, all of which each job enters.
func largeStudy(edit int) string {
	var b strings.Builder
	b.WriteString(`package main

import (
	"context"
	"math"
	"os"
	"strconv"

	"krum"
)

func main() {
	if len(os.Args) == 1 {
		return
	}
	n, _ := strconv.Atoi(os.Args[2])
	grid := make([]int, n)
	for i := range grid {
		grid[i] = i
	}
	store, _ := krum.Open("results")
	sweep := map[string]func(context.Context, *krum.Store, func(context.Context, int) error, []int, *krum.Options) (*krum.Sweep, error){
		"plan": krum.Plan[int], "run": krum.Run[int]}[os.Args[1]]
	if _, err := sweep(context.Background(), store, job, grid, nil); err != nil {
		panic(err)
	}
}

func job(ctx context.Context, n int) error {
	krum.NewMetric[float64](ctx, "v").Push(0, f0([]float64{float64(n)}))
	return nil
}
`)
	const functions = 2000
	for i := range functions {
		fmt.Fprintf(&b, `
var table%[1]d = []float64{%[1]d, 2}
func f%[1]d(xs []float64) (sum float64) {
	for i, x := range xs {
		if sum += math.Sqrt(x) * table%[1]d[i%%2]; sum > 1e300 {
			return 0
		}
	}
	return sum + f%[2]d(xs)
}
`, i, i+1)
	}
	fmt.Fprintf(&b, "func f%d([]float64) float64 { return %d }\n", functions, edit)
	return b.String()
}

func BenchmarkIndex(b *testing.B) {
	dir, edits := b.TempDir(), 0
	newModule(dir)
	edit := func() {
		edits++
		write(dir+"/main.go", largeStudy(edits)+"// "+dir+"\n")
	}
	build := func() { run(b, dir, "go", "build", "-o", "study", ".") }
	plan := func() {
		if out := run(b, dir, "./study", "plan", "1"); out != "" {
			b.Fatal(out)
		}
	}
	// The floor is the go build that the edit needs anyway.
	b.Run("Edited", func(b *testing.B) {
		paired.Run(b, 1, "run", func() func() { edit(); build(); return plan }, func() func() { edit(); return build })
	})
	// The floor starts the same executable, which returns at once.
	b.Run("Unchanged", func(b *testing.B) {
		edit()
		build()
		plan()
		times := func(do func()) paired.Side {
			return paired.Just(func() {
				for range 20 {
					do()
				}
			})
		}
		paired.Run(b, 20, "run", times(plan), times(func() { run(b, dir, "./study") }))
	})
	// The floor is go run.
	b.Run("TracedStart", func(b *testing.B) {
		traced, plain := func() { run(b, dir, "krum", "run", ".") }, func() { run(b, dir, "go", "run", ".") }
		edit()
		traced()
		plain()
		paired.Run(b, 1, "run", paired.Just(traced), paired.Just(plain))
	})
	// Each job records 4,000 declarations. The floor is the same sweep in a plain build.
	for _, work := range []string{"TracedRun", "TracedSkip"} {
		b.Run(work, func(b *testing.B) {
			edit()
			build()
			run(b, dir, "krum", "build", "-o", "traced", ".")
			side := func(exe string) paired.Side {
				return func() func() {
					run(b, dir, "rm", "-rf", "results")
					run(b, dir, exe, "run", map[string]string{"TracedRun": "0", "TracedSkip": "500"}[work])
					return func() { run(b, dir, exe, "run", "500") }
				}
			}
			paired.Run(b, 500, "job", side("./traced"), side("./study"))
		})
	}
}

const numericStudy = `package main

import (
	"math"
	"os"
	"sort"

	_ "krum"
)

func square(x float64) float64 { return x * x }

func distance(v, w []float64) (sum float64) {
	for i := range v {
		sum += square(v[i] - w[i])
	}
	return sum
}

// mix is just within the inliner's budget.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	x = (x ^ x>>29) * 0xff51afd7ed558ccd
	x = (x ^ x>>33) * 0xc4ceb9fe1a85ec53
	x = (x ^ x>>32) * 0x9e3779b97f4a7c15
	x = (x ^ x>>28) * 0xd6e8feb86659fd93
	return x ^ x>>31
}

func relu(x float64) float64 { return math.Abs(x) + x }
func half(x float64) float64 { return x / 2 }

func fib(n int) int {
	if n < 2 {
		return n
	}
	return fib(n-1) + fib(n-2)
}

type byValue []uint64

func (s byValue) Len() int           { return len(s) }
func (s byValue) Less(i, j int) bool { return s[i] < s[j] }
func (s byValue) Swap(i, j int)      { s[i], s[j] = s[j], s[i] }

func main() {
	sum, v, w := 0.0, make([]float64, 200), make([]float64, 200)
	switch os.Args[1] {
	case "Loops":
		for range 1_500_000 {
			sum += distance(v, w)
		}
	case "NearInlinerBudget":
		for i := range uint64(80_000_000) {
			sum += float64(mix(i) & 1)
		}
	case "BehindABranch":
		for i := range 200_000_000 {
			if i&3 != 0 {
				sum += relu(v[i&127])
			} else {
				sum += half(v[i&127])
			}
		}
	case "Interface":
		s := make(byValue, 1_500_000)
		for i := range s {
			s[i] = mix(uint64(i))
		}
		sort.Sort(s)
	case "Recursion":
		sum = float64(fib(39))
	}
	println(sum)
}
`

// The floor is the plain build.
func BenchmarkTracing(b *testing.B) {
	dir := b.TempDir()
	newModule(dir)
	write(dir+"/main.go", numericStudy)
	run(b, dir, "go", "build", "-o", "plain", ".")
	run(b, dir, "krum", "build", "-o", "traced", ".")
	for _, kind := range []string{"Loops", "NearInlinerBudget", "BehindABranch", "Interface", "Recursion"} {
		b.Run(kind, func(b *testing.B) {
			paired.Run(b, 1, "run", paired.Just(func() { run(b, dir, "./traced", kind) }), paired.Just(func() { run(b, dir, "./plain", kind) }))
		})
	}
}
