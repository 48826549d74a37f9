package progress

import (
	"fmt"
	"os"
	"os/exec"
	"sync/atomic"
	"time"

	"golang.org/x/term"
)

// The bar has the terminal's last line to itself, and the lines above scroll
// without it. So whatever the jobs print, and however, the two never mix.
const (
	save, restore = "\x1b7", "\x1b8"
	reserve       = "\x1bD\x1b[1A" + save + "\x1b[1;%dr" + restore
	draw          = save + "\x1b[%d;1H\x1b[2K%s" + restore
	release       = save + "\x1b[r\x1b[999;1H\x1b[2K" + restore
)

var barShown atomic.Bool

// showBar reports whether it could.
func (d *Display) showBar(terminal *os.File) bool {
	_, height, err := term.GetSize(int(terminal.Fd()))
	if err != nil || height < 3 || os.Getenv("TERM") == "dumb" || !barShown.CompareAndSwap(false, true) {
		return false
	}
	defer barShown.Store(false)
	// The process may be killed at any moment, so another gives the line back.
	keeper := exec.Command("/bin/sh", "-c", `trap "" INT QUIT TERM HUP; read line; printf %s "$0"`, release)
	keeper.Stdout = terminal
	lifeline, err := keeper.StdinPipe()
	if err != nil || keeper.Start() != nil {
		return false
	}
	for reserved, awake := 0, true; awake; awake = d.sleep(barEvery) {
		width, height, _ := term.GetSize(int(terminal.Fd()))
		if height != reserved {
			reserved = height
			fmt.Fprintf(terminal, reserve, height-1)
		}
		fmt.Fprintf(terminal, draw, height, d.bar(width, time.Since(d.began)))
	}
	_ = lifeline.Close()
	_ = keeper.Wait()
	return true
}
