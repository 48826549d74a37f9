// Package progress shows how a sweep is getting on: as a bar on a terminal,
// and elsewhere as a line now and then.
package progress

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"
)

// A Display is safe for concurrent use.
type Display struct {
	out   io.Writer
	began time.Time
	quit  chan struct{}
	done  sync.WaitGroup

	mu                   sync.Mutex
	ended, failed, total int
	lastEnd              time.Duration
}

const (
	// A sweep that is over by then shows nothing.
	barAfter  = 300 * time.Millisecond
	barEvery  = 200 * time.Millisecond
	firstLine = 10 * time.Second
	lineEvery = time.Minute
)

// Start shows the progress of total jobs on out.
func Start(out *os.File, total int) *Display {
	d := &Display{out: out, began: time.Now(), quit: make(chan struct{}), total: total}
	d.done.Go(func() {
		if d.sleep(barAfter) && !d.showBar(out) {
			d.showLines(firstLine)
		}
	})
	return d
}

// Set says how many jobs have ended, and how many of those failed.
func (d *Display) Set(ended, failed int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.ended, d.failed, d.lastEnd = ended, failed, time.Since(d.began)
}

// Stop ends the display, and leaves the terminal as it was.
func (d *Display) Stop() {
	close(d.quit)
	d.done.Wait()
}

func (d *Display) sleep(duration time.Duration) (awake bool) {
	select {
	case <-d.quit:
		return false
	case <-time.After(duration):
		return true
	}
}

func (d *Display) showLines(wait time.Duration) {
	for shown := -1; d.sleep(wait); wait = min(2*wait, lineEvery) {
		if text, ended := d.status(time.Since(d.began)); ended != shown {
			shown = ended
			fmt.Fprintln(d.out, "krum:", text)
		}
	}
}

func (d *Display) status(elapsed time.Duration) (text string, ended int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	text = fmt.Sprintf("%d/%d jobs", d.ended, d.total)
	if d.failed > 0 {
		text += fmt.Sprintf(", %d failed", d.failed)
	}
	if d.ended > 0 {
		left := max(d.lastEnd/time.Duration(d.ended)*time.Duration(d.total)-elapsed, time.Second)
		text += fmt.Sprintf(", %v left", left.Round(time.Second))
	}
	return text, d.ended
}

// bar returns a line that fits in the width.
func (d *Display) bar(width int, elapsed time.Duration) string {
	text, ended := d.status(elapsed)
	if cells := min(30, width-len(text)-4); cells > 0 {
		full := cells * ended / d.total
		return "[" + strings.Repeat("#", full) + strings.Repeat("-", cells-full) + "] " + text
	}
	return text[:min(len(text), max(width-1, 0))]
}
