package krum

import (
	"context"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"sync/atomic"
	"testing"
	"time"
)

func TestMemoInsideJobs(t *testing.T) {
	store, file := memoryStore(), filepath.Join(t.TempDir(), "raw")
	noError(t, os.WriteFile(file, []byte("a"), 0o666))
	var calls atomic.Int32
	load := func(ctx context.Context, file string) ([]byte, error) {
		calls.Add(1)
		return os.ReadFile(Input(ctx, file))
	}
	job := func(ctx context.Context, seed int) error {
		data, err := Memo(ctx, store, load, file, versioned())
		data[0] += byte(seed) // Each job has its own copy.
		NewMetric[string](ctx, "loss").Push(0, string(data))
		return err
	}
	opts := &Options{Version: "1", Workers: 4}
	wantSlice(t, losses(t, runOK(t, store, job, []int{0, 1, 2, 3}, opts, "4 done, 0 skipped")), "a", "b", "c", "d")
	runOK(t, store, job, []int{0, 1, 4}, opts, "1 done, 2 skipped")
	wantEqual(t, calls.Load(), 1)

	noError(t, os.WriteFile(file, []byte("k"), 0o666))
	sweep := runOK(t, store, job, []int{0, 4}, opts, "2 done, 0 skipped")
	wantText(t, reasonsOf(sweep, 1), "raw changed")
	wantSlice(t, losses(t, sweep), "k", "o")
	wantEqual(t, calls.Load(), 2)
}

type memoised struct {
	Rows  [][]float32
	Names map[string]*int
	When  time.Time
	Text  string
	None  []int
	Zero  float64
}

func memoOf(t *testing.T, store *Store, v any) (any, error) {
	return Memo(t.Context(), store, func(context.Context, int) (any, error) { return v, nil }, 0, &Options{Force: true})
}

func TestMemoResults(t *testing.T) {
	store := memoryStore()
	want := memoised{[][]float32{{0.1}, {}}, map[string]*int{"a": new(1), "b": nil}, time.Unix(1, 2).UTC(), "\xff", nil, math.Copysign(0, -1)}
	build := func(context.Context, int) (memoised, error) { return want, nil }
	for range 2 {
		if got := must(Memo(t.Context(), store, build, 0, versioned())); !reflect.DeepEqual(got, want) || !math.Signbit(got.Zero) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	wantEqual(t, len(must(store.List())), 1)
	wantEqual(t, math.IsNaN(must(memoOf(t, store, math.NaN())).(float64)), true)

	type link struct{ Next *link }
	loop := new(link)
	loop.Next = loop
	for _, c := range []struct {
		value any
		want  string
	}{{struct{ hidden int }{1}, "does not come back equal"}, {int8(1), "does not come back equal"}, {loop, "refers to itself"}, {make(chan int), "channel"}} {
		_, err := memoOf(t, store, c.value)
		wantError(t, err, c.want)
	}
}
