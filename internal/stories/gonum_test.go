package stories

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"krum/internal/gocmd"
	"krum/internal/index"
	"krum/internal/source"
)

const gonumStudy = `package main

import (
	"context"
	"math/rand/v2"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/graph/path"
	"gonum.org/v1/gonum/graph/simple"
	"gonum.org/v1/gonum/graph/topo"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/optimize"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"study/lab"
)

var (
	table  = []float64{4, 1, 1, 3}
	source = rand.NewPCG(1, 2)
	sum    = mat.NewDense(1, 1, nil)
	pairs  = simple.NewUndirectedGraph()
)

func linear(ctx context.Context, n int) error {
	a := mat.NewDense(2, 2, []float64{4, 1, 1, float64(n)})
	var inverse, product mat.Dense
	inverse.Inverse(a)
	product.Mul(a, &inverse)
	var svd mat.SVD
	svd.Factorize(a, mat.SVDFull)
	var eigen mat.Eigen
	eigen.Factorize(a, mat.EigenRight)
	return lab.Put(ctx, mat.Det(&product), svd.Values(nil), eigen.Values(nil))
}

func statistics(ctx context.Context, n int) error {
	normal := distuv.Normal{Sigma: 1, Src: rand.NewPCG(uint64(n), 0)}
	return lab.Put(ctx, stat.Variance(table, nil), normal.Rand(), normal.Quantile(0.9), distuv.StudentsT{Sigma: 1, Nu: 3}.CDF(1))
}

func minimum(ctx context.Context, _ int) error {
	problem := optimize.Problem{Func: func(x []float64) float64 { return (x[0] - 1) * (x[0] - 1) }}
	result, err := optimize.Minimize(problem, []float64{0}, nil, &optimize.NelderMead{})
	lab.Put(ctx, result.X)
	return err
}

func routes(ctx context.Context, _ int) error {
	g := simple.NewUndirectedGraph()
	g.SetEdge(g.NewEdge(simple.Node(0), simple.Node(1)))
	return lab.Put(ctx, path.DijkstraFrom(simple.Node(0), g).WeightTo(1), len(topo.ConnectedComponents(g)))
}

func main() {
	lab.One("linear", linear)
	lab.One("statistics", statistics)
	lab.One("minimum", minimum)
	lab.One("routes", routes)
	lab.One("generator", func(ctx context.Context, _ int) error { return lab.Put(ctx, distuv.Normal{Sigma: 1, Src: source}.Rand()) })
	lab.One("matrix", func(ctx context.Context, _ int) error { sum.Set(0, 0, sum.At(0, 0)+1); return nil })
	lab.One("graph", func(ctx context.Context, _ int) error { pairs.AddNode(pairs.NewNode()); return nil })
	_ = blas64.Use // set
}
`

// With gonum as owned code, its ordinary variables pass, and true hazards do not.
func TestGonum(t *testing.T) {
	if !isLong() {
		t.Skip("set KRUM_LONG_TESTS")
	}
	dir := t.TempDir()
	newModule(dir)
	write(dir+"/main.go", gonumStudy)
	run(t, dir, "go", "get", "gonum.org/v1/gonum@v0.16.0", ".")
	refused := func(out string) (names []string) {
		for _, m := range regexp.MustCompile(`(?m)^\t\S+:\d+: (\S+) is `).FindAllStringSubmatch(out, -1) {
			names = append(names, m[1])
		}
		return names
	}
	for _, owned := range []bool{false, true} {
		if owned {
			check(os.CopyFS(dir+"/gonum", os.DirFS(strings.TrimSpace(run(t, dir, "go", "list", "-m", "-f", "{{.Dir}}", "gonum.org/v1/gonum")))))
			run(t, dir, "go", "mod", "edit", "-replace", "gonum.org/v1/gonum=./gonum")
		}
		run(t, dir, "go", "run", ".")
		out := run(t, dir, "go", "run", ".")
		if got := refused(out); !slices.Equal(got, []string{"source", "sum", "pairs"}) || strings.Count(out, "\tskipped\t") != 4 {
			t.Errorf("owned %t: refused %q in\n%s", owned, got, out)
		}
	}

	x, _, err := must(source.Load(source.Config{Go: gocmd.Go{Dir: dir}, Target: []string{"."}})).Index(false)
	check(err)
	var roots []index.ID
	for _, name := range []string{"linear", "statistics", "minimum", "routes"} {
		id, _ := x.Lookup("study." + name)
		roots = append(roots, id)
	}
	variables := 0
	for id := range x.Reach(roots, nil).All() {
		if x.Nodes[id].Kind == index.Var {
			variables++
		}
	}
	if t.Logf("the four jobs reach %d variables", variables); variables < 20 {
		t.Errorf("%d variables are too few to judge by", variables)
	}

	write(dir+"/main.go", strings.Replace(gonumStudy, "func main() {", "func main() {\nblas64.Use(blas64.Implementation())", 1))
	if got := refused(run(t, dir, "go", "run", ".")); !slices.Contains(got, "blas64.blas64") {
		t.Errorf("main chooses the BLAS, and only %q are refused", got)
	}
}
