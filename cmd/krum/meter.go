package main

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

// A meter shows on standard error how a long command is getting on: on one
// line of a terminal, or on a line now and then in a log. A short command shows nothing.
type meter struct {
	done, total atomic.Int64
	bytes       atomic.Int64
	stop        func() // ends the display; it may be called twice
}

func startMeter(stderr io.Writer, doing string) *meter {
	if isTerminal(stderr) {
		return newMeter(stderr, doing, 500*time.Millisecond, true)
	}
	return newMeter(stderr, doing, 10*time.Second, false)
}

func newMeter(w io.Writer, doing string, every time.Duration, inPlace bool) *meter {
	m, start, quit := new(meter), time.Now(), make(chan struct{})
	var wg sync.WaitGroup
	wg.Go(func() {
		const clearLine = "\r\x1b[K"
		for shown := false; ; shown = true {
			select {
			case <-quit:
				if shown && inPlace {
					fmt.Fprint(w, clearLine)
				}
				return
			case <-time.After(every):
			}
			line := fmt.Sprintf("%s: %s%s", doing, m.status(), time.Since(start).Round(time.Second))
			if inPlace {
				fmt.Fprint(w, clearLine, line)
			} else {
				fmt.Fprintln(w, line)
			}
		}
	})
	m.stop = sync.OnceFunc(func() {
		close(quit)
		wg.Wait()
	})
	return m
}

func (m *meter) set(done, total int) {
	m.done.Store(int64(done))
	m.total.Store(int64(total))
}

func (m *meter) status() (text string) {
	if total := m.total.Load(); total > 0 {
		text = fmt.Sprintf("%d of %d, ", m.done.Load(), total)
	}
	if n := m.bytes.Load(); n > 0 {
		text += sizeText(n) + ", "
	}
	return text
}
