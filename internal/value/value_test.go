package value

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"testing"
	"time"
)

func sum(t *testing.T, v any) Digest {
	t.Helper()
	d, _, err := new(Hasher).Sum("", reflect.ValueOf(&v).Elem())
	if err != nil {
		t.Fatal(err)
	}
	return d
}

type (
	mean   struct{}
	median struct{}
	ring   struct {
		next *ring
		n    int
	}
)

func ringOf(n int) *ring {
	r := &ring{n: n}
	r.next = &ring{next: r}
	return r
}

func TestDifferentValuesDiffer(t *testing.T) {
	seen := map[Digest]any{}
	for _, v := range []any{
		nil, 0, 1, 1.0, int8(1), "1", true, math.Nextafter(1, 2), 0.0, math.Copysign(0, -1), mean{}, median{}, &mean{},
		struct{ A int }{1}, struct{ B int }{1}, struct{ a int }{1}, struct{ a int }{2},
		[]string{"ab", "c"}, []string{"a", "bc"}, [][]int{{1}, {}}, [][]int{{}, {1}}, []int(nil), []int{},
		map[int]int{1: 2}, map[int]int{2: 1}, time.Unix(1, 0).UTC(), time.Unix(1, 1).UTC(), time.Unix(1, 0).In(time.FixedZone("z", 60)),
		ringOf(1), ringOf(2), math.Sin, math.Cos,
	} {
		if other, ok := seen[sum(t, v)]; ok {
			t.Errorf("%#v and %#v hash alike", v, other)
		}
		seen[sum(t, v)] = v
	}
}

func TestEqualValuesAgree(t *testing.T) {
	up, down := map[int]string{}, map[int]string{}
	for i := range 100 {
		up[i], down[99-i] = fmt.Sprint(i), fmt.Sprint(99-i)
	}
	now := time.Now()
	for _, pair := range [][2]any{{up, down}, {new(3), new(3)}, {ringOf(1), ringOf(1)}, {now, now.Round(0)}} {
		if sum(t, pair[0]) != sum(t, pair[1]) {
			t.Errorf("two equal %T hash apart", pair[0])
		}
	}
	before, _, _ := new(Hasher).Sum("", reflect.ValueOf(struct{ A int }{1}))
	after, _, _ := new(Hasher).Sum("", reflect.ValueOf(struct{ New, A int }{0, 1}))
	if before != after {
		t.Error("a new field at its zero value changes the hash")
	}
}

func FuzzDisplay(f *testing.F) {
	f.Add([]byte(`{"a": [NaN, "NaN", -Infinity], "$kind": "x"}`))
	f.Add([]byte{})
	f.Fuzz(func(t *testing.T, data []byte) {
		tagged := TagBareFloats(data)
		if json.Valid(data) && string(tagged) != string(data) {
			t.Errorf("valid JSON became %s", tagged)
		}
		_, _ = Display(tagged)
	})
}
