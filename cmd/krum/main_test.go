package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"krum"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type params struct {
	Rule string
	Seed int
}

func job(ctx context.Context, p params) error {
	for step := range 3 {
		krum.NewMetric[float64](ctx, "loss").Push(step, float64(len(p.Rule)+p.Seed+step))
	}
	if p.Rule == "bad" {
		return errors.New("diverged")
	}
	return nil
}

// sample makes the store "results" in a new working directory, and returns its keys.
func sample(t *testing.T) (keys []string) {
	t.Chdir(t.TempDir())
	store := must(krum.Open("results"))
	grid := []params{{"a", 0}, {"a", 1}, {"=cmd()\x1b[2J", 0}}
	must(krum.Run(t.Context(), store, job, grid, &krum.Options{Version: "0"}))
	for _, j := range must(krum.Run(t.Context(), store, job, grid, &krum.Options{Version: "1", Name: "paper"})).Jobs {
		keys = append(keys, j.Key)
	}
	failed, _ := krum.Run(t.Context(), store, job, []params{{"bad", 0}}, nil)
	running := must(store.NewWriter("live", params{"z", 0}))
	t.Cleanup(func() { _ = running.Discard() })
	return append(keys, failed.Jobs[0].Key)
}

// krumSays runs a command line, and returns its standard output.
func krumSays(t *testing.T, line string, status int, parts ...string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	got := execute(t.Context(), strings.Fields(line), &stdout, &stderr)
	all := stdout.String() + stderr.String()
	for _, part := range parts {
		if !strings.Contains(all, part) {
			t.Errorf("%s: %q is missing from:\n%s", line, part, all)
		}
	}
	if got != status || strings.Contains(all, "\x1b") && !strings.HasPrefix(line, "export") {
		t.Errorf("%s: status %d, want %d and no escape character:\n%q", line, got, status, all)
	}
	if strings.Contains(line, "--json") && !strings.HasPrefix(line, "export") && !json.Valid([]byte(stdout.String())) {
		t.Errorf("%s: not JSON:\n%s", line, &stdout)
	}
	return stdout.String()
}

func TestReading(t *testing.T) {
	keys := sample(t)
	krumSays(t, "ls results", 0, "Rule", "3 done, 1 failed, 1 running; --all adds 3 superseded")
	krumSays(t, "ls results --json -m loss", 0, `"loss": 3`)
	if lines := strings.Split(krumSays(t, "ls results --status done --sort loss --reverse", 0), "\n"); !strings.HasPrefix(lines[1], keys[2][:8]) {
		t.Errorf("the highest loss is not first: %q", lines)
	}
	krumSays(t, "ls results --where Seed=1 --sweep paper", 0, "1 done")
	krumSays(t, "show results "+keys[3][:6], 0, "diverged", "loss", "3 rows")
	krumSays(t, "show results --json "+keys[2], 0, `"witnesses"`)
	krumSays(t, "diff results "+keys[0]+" "+keys[1], 3, "parameter  Seed  0")
	krumSays(t, "diff results --json "+keys[0]+" "+keys[0], 0, "[]")
	krumSays(t, "__complete export results l", 0, "loss")

	krumSays(t, "ls reslts", 1, `"results/"`)
	krumSays(t, "export results los", 1, `"loss"`)
	krumSays(t, "ls results --where Sead=1", 1, `"Seed"`)
	krumSays(t, "ls results --sweep papre", 1, `"paper"`)
	krumSays(t, "show results "+keys[0][:16], 1, "2 keys start with")
	krumSays(t, "ls", 2, "--help")
	if _, err := os.Stat("reslts"); err == nil {
		t.Error("a reading command made a store")
	}
}

func TestExportAndPlot(t *testing.T) {
	keys := sample(t)
	krumSays(t, "export results loss", 0, "step,value,Rule,Seed,job_key\n", "0,1.0,a,0,"+keys[0], ",'=cmd()")
	krumSays(t, "export results loss --raw", 0, ",=cmd()")
	krumSays(t, "export results loss --json", 0, `{"step":0,"value":1.0,"Rule":"a","Seed":0,`)
	krumSays(t, "export results loss -w Rule=a -o loss.parquet", 0)
	type row struct {
		Step  int64   `parquet:"step"`
		Value float64 `parquet:"value"`
		Rule  string  `parquet:"Rule"`
	}
	if rows := must(parquet.ReadFile[row]("loss.parquet")); len(rows) != 6 || rows[5] != (row{2, 4, "a"}) {
		t.Errorf("got %v", rows)
	}
	for file, start := range map[string]string{"a.svg": "<?xml", "a.png": "\x89PNG", "a.pdf": "%PDF"} {
		if krumSays(t, "plot results loss --log-y -o "+file, 0); !strings.HasPrefix(string(must(os.ReadFile(file))), start) {
			t.Errorf("%s does not start with %q", file, start)
		}
	}
}

func TestMaintaining(t *testing.T) {
	keys := sample(t)
	krumSays(t, "pack results paper.tar.zst --sweep paper", 0, "copied 3 attempts")
	krumSays(t, "pack results paper.tar.zst", 1, "exists")
	krumSays(t, "pack results paper.rar", 1, ".tar.zst")
	krumSays(t, "ls paper.tar.zst", 0, "3 done")
	krumSays(t, "gc paper.tar.zst --delete", 1, "cannot be changed")
	krumSays(t, "merge paper.tar.zst copy --json", 0, `"attempts": 3`)
	krumSays(t, "check copy --sweep paper", 0, "3 attempts checked, 0 faults")

	krumSays(t, "gc results", 0, "superseded", "without --delete")
	krumSays(t, "ls results", 0, "3 superseded")
	krumSays(t, "gc results --delete --json", 0, `"removed": true`)
	krumSays(t, "ls results --status superseded", 0, "no jobs")

	must(0, os.WriteFile("results/"+keys[0]+"/metrics/loss.csv", nil, 0o666))
	krumSays(t, "export results loss -o out.csv", 1, keys[0]+"/metrics/loss.csv")
	krumSays(t, "check results --json", 3, keys[0]+"/metrics/loss.csv")
	krumSays(t, "check results --repair", 3, "set aside")
	krumSays(t, "check results", 0)
}
