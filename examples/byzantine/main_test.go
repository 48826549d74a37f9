package main

import (
	"strings"
	"testing"

	"krum"
)

func TestFinding(t *testing.T) {
	dir := t.TempDir()
	for _, summary := range []string{"12 done, 0 skipped", "0 done, 12 skipped"} {
		var out strings.Builder
		if err := study(t.Context(), &out, dir, 1); err != nil || !strings.Contains(out.String(), summary) {
			t.Fatalf("want %q; got %v and\n%s", summary, err, &out)
		}
	}
	store, err := krum.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	table, err := store.Collect("accuracy")
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range table.Last().Series {
		fails := s.Params.Text("Rule") == "Mean" && s.Params.Text("F") != "0"
		if accuracy := s.Float(0); fails && accuracy > 0.4 || !fails && accuracy < 0.8 {
			t.Errorf("%v ends at %.3f", s.Params, accuracy)
		}
	}
}
