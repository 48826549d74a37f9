package krum

import (
	"bytes"
	"context"
	"os/exec"
	"strings"
	"testing"

	"github.com/spf13/afero"
)

func TestCompress(t *testing.T) {
	onEachBackend(t, func(t *testing.T, store *Store, fsys afero.Fs) {
		const rows = 30_000
		job := func(ctx context.Context, p trial) error {
			_ = twoMetrics(ctx, p)
			if size := store.sizeOf(CurrentJob(ctx).Path()); p.Seed == 1 && size > 2*rows*24 {
				t.Errorf("the running job takes %d bytes", size)
			}
			staged := must(store.Staged())
			wantEqual(t, must(staged[len(staged)-1].Collect("loss")).Len(), rows)
			return nil
		}
		plain := runOK(t, store, job, trials(1, rows), versioned(), "1 done, 0 skipped")
		mixed := runOK(t, store, job, trials(2, rows), &Options{Version: "1", Compress: true}, "1 done, 1 skipped")
		wantSlice(t, must(Values[float64](must(mixed.Collect("loss")).Series[1])), randomFloats(rows, 1)...)
		again := runOK(t, store, job, trials(1, rows), &Options{Version: "1", Compress: true, Force: true}, "1 done, 0 skipped")
		packed := must(afero.ReadFile(fsys, must(again.Jobs[0].Folder.MetricPath("loss"))))
		if perRow := float64(len(packed)) / rows; perRow > 11.5 {
			t.Errorf("%.2f bytes for a row", perRow)
		}
		wantEqual(t, len(must(afero.ReadDir(fsys, again.Jobs[0].Key+"/metrics"))), 2)
		if tool := exec.CommandContext(t.Context(), "zstd", "-dc"); tool.Err == nil {
			tool.Stdin = bytes.NewReader(packed)
			wantEqual(t, bytes.Equal(must(tool.Output()), must(afero.ReadFile(fsys, must(plain.Jobs[0].Folder.MetricPath("loss"))))), true)
		}
		wantSound(t, store)
	})
}

func TestRepetitiveRowsStayReadable(t *testing.T) {
	rows := []byte(strings.Repeat("x", 1<<20))
	if size := len(encodeSegment(rows)); size*mostExpansion < len(rows) {
		t.Errorf("a segment of %d bytes expands beyond the limit", size)
	}
}
