package krum_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"

	"krum"
	"krum/fs"
)

type Params struct {
	Rate float64
	Seed int
}

func train(ctx context.Context, p Params) error {
	loss := krum.NewMetric[float64](ctx, "loss")
	x := float64(8 * p.Seed)
	for step := range 2 {
		x -= p.Rate * x
		loss.Push(step, x)
	}
	return nil
}

func check[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

func Example() {
	ctx := context.Background()
	store := check(krum.OpenFS(fs.Memory())) // or krum.Open("results")

	fmt.Println(check(krum.Run(ctx, store, train, []Params{{0.5, 1}}, nil)))
	sweep := check(krum.Run(ctx, store, train, []Params{{0.5, 1}, {0.25, 1}}, nil))
	fmt.Println(sweep, sweep.Jobs[1].Reasons)

	for s, row := range check(sweep.Collect("loss")).Rows() {
		fmt.Println(s.Params, s.Step(row), s.Float(row))
	}
	// Output:
	// 1 done, 0 skipped
	// 1 done, 1 skipped [no recorded result]
	// Rate=0.5 Seed=1 0 4
	// Rate=0.5 Seed=1 1 2
	// Rate=0.25 Seed=1 0 6
	// Rate=0.25 Seed=1 1 4.5
}

func ExampleTable_Group() {
	var p Params
	grid := check(krum.Grid(&p, krum.Vary(&p.Rate, 0.25, 0.5), krum.Vary(&p.Seed, 1, 2, 3)))
	sweep := check(krum.Run(context.Background(), check(krum.OpenFS(fs.Memory())), train, grid, &krum.Options{Workers: 2}))

	for _, g := range check(check(sweep.Collect("loss")).Last().Group("Seed")) {
		fmt.Println(g.Params, g.Stats[0].Mean, "±", g.Stats[0].StdDev)
	}
	// Output:
	// Rate=0.25 9 ± 4.5
	// Rate=0.5 4 ± 2
}

func squares(_ context.Context, n int) (table []int, err error) {
	fmt.Println("computing")
	for i := range n {
		table = append(table, i*i)
	}
	return table, nil
}

func ExampleMemo() {
	store := check(krum.OpenFS(fs.Memory()))
	for range 2 {
		fmt.Println(check(krum.Memo(context.Background(), store, squares, 4, nil)))
	}
	// Output:
	// computing
	// [0 1 4 9]
	// [0 1 4 9]
}

func ExampleResume() {
	long := func(ctx context.Context, steps int) error {
		cp, err := krum.Resume(ctx)
		if err != nil {
			return err
		}
		saved, _ := os.ReadFile(filepath.Join(cp.Dir(), "next"))
		first, _ := strconv.Atoi(string(saved)) // 0 if there is no checkpoint
		for step := first; step < steps; step++ {
			krum.NewMetric[int](ctx, "work").Push(step, step)
			if step == 3 && first == 0 {
				return fmt.Errorf("preempted")
			}
			if err := cp.Save(func(dir string) error {
				return os.WriteFile(filepath.Join(dir, "next"), []byte(strconv.Itoa(step+1)), 0o666)
			}); err != nil {
				return err
			}
		}
		return nil
	}
	sweep := check(krum.Run(context.Background(), check(krum.OpenFS(fs.Memory())), long, []int{6}, &krum.Options{Version: "1", Retries: 1}))
	fmt.Println(check(krum.Values[int](check(sweep.Collect("work")).Series[0])))
	// Output: [0 1 2 3 4 5]
}

func ExampleStore_NewWriter() {
	store := check(krum.OpenFS(fs.Memory()))
	w := check(store.NewWriter("baseline", Params{Rate: 0.5, Seed: 1}))
	defer func() { _ = w.Discard() }()

	folder := check(w.Finish(train(krum.WithJob(context.Background(), w.Recorder), Params{0.5, 1})))
	if err := check(folder.Collect("loss")).WriteCSV(os.Stdout); err != nil {
		log.Fatal(err)
	}
	// Output:
	// step,value,Rate,Seed,job_key
	// 0,4.0,0.5,1,baseline
	// 1,2.0,0.5,1,baseline
}
