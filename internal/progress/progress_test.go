package progress

import (
	"testing"
	"time"
)

func TestBar(t *testing.T) {
	d := &Display{total: 10, ended: 4, failed: 1, lastEnd: 40 * time.Second}
	for width, want := range map[int]string{43: "[####------] 4/10 jobs, 1 failed, 55s left", 10: "4/10 jobs"} {
		if got := d.bar(width, 45*time.Second); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
