package krum

import (
	"strings"
	"testing"

	"github.com/spf13/afero"

	"krum/fs"
)

const pythonKey = "0123456789abcdef0123456789abcdef"

// pythonStore has what the Python system writes and krum does not.
func pythonStore(t *testing.T, convert func(string) string) *Store {
	fsys := fs.Memory()
	for name, text := range map[string]string{
		pythonKey + "/DONE":      "",
		pythonKey + "/deps.json": `{"witnesses": {"python": "3.12", "debug": true}, "called": {"__main__.fit": "ab"}}`,
		pythonKey + "/manifest.json": `{"job_key": "` + pythonKey + `",
 "callable": {"module": "__main__", "qualname": "fit"}, "status": "done",
 "params": {"gap": NaN, "top": Infinity, "large": 9007199254740993, "rule": {"$kind": "class", "location": "m.Trim", "name": "Trim"}},
 "environment": {"python": "3.12.4", "platform": "Linux"}, "git": null,
 "timings": {"started": "2026-03-01T10:00:00.5+00:00", "finished": "2026-03-01T10:00:01+00:00", "seconds": 0.5},
 "metrics": {"val/loss": {"dtype": "float", "file": "val%2Floss.csv", "rows": 2}, "ok": {"dtype": "bool", "file": "ok.csv"},
  "note": {"dtype": "str", "file": "note.csv", "rows": 1}}}`,
		pythonKey + "/metrics/val%2Floss.csv": "step,value\r\n0.5,nan\r\n1,-inf\r\n",
		pythonKey + "/metrics/ok.csv":         "step,value\r\n0,True\r\n",
		pythonKey + "/metrics/note.csv":       "step,value\r\n0,\"two\nlines\"\r\n",
		".staging/feed.4242/metrics/loss.csv": "step,value\r\n0,1.5\r\n1,",
	} {
		noError(t, fsys.MkdirAll(name[:strings.LastIndex(name, "/")], 0o777))
		noError(t, afero.WriteFile(fsys, name, []byte(convert(text)), 0o666))
	}
	return must(OpenFS(fsys))
}

func TestPythonStore(t *testing.T) {
	wantCSV := "step,value,gap,top,large,rule,job_key\n0.5,NaN,NaN,Inf,9007199254740993,Trim,K\n1,-Inf,NaN,Inf,9007199254740993,Trim,K\n"
	store := pythonStore(t, strings.Clone)
	wantEqual(t, strings.ReplaceAll(csvOf(t, must(store.Collect("val/loss"))), pythonKey, "K"), wantCSV)
	wantSlice(t, cells(must(store.Collect("ok"))), "true")
	wantSlice(t, cells(must(store.Collect("note"))), "two\nlines")
	wantSlice(t, losses(t, must(store.Staged())[0]), "1.5")
	wantText(t, strings.Join(must(store.Folder(pythonKey)).Drift(), ";"), "go changed")
	wantSound(t, store)
	merged := memoryStore()
	wantEqual(t, must(store.Copy(t.Context(), merged, nil)), 1)
	wantSlice(t, cells(must(merged.Collect("ok"))), "true")

	converted := pythonStore(t, strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n").Replace)
	wantEqual(t, strings.ReplaceAll(csvOf(t, must(converted.Collect("val/loss"))), pythonKey, "K"), wantCSV)
	_, err := converted.Collect("note")
	wantError(t, err, "line ends")
}
