package fs

import (
	"fmt"
	"sync"

	"golang.org/x/sys/unix"
)

// syncFS flushes the whole filesystem, and reports whether that is sure to have
// made names durable. If not, syncing each of them tells which one is at fault.
func (r *root) syncFS(names []string) bool {
	if !r.local || !syncfsReportsErrors() {
		return false
	}
	for _, name := range names {
		if name, err := clean(name); err != nil || !r.exists(name, unix.RESOLVE_NO_XDEV) {
			return false
		}
	}
	// The kernel reports a failed write once to a descriptor, whoever's file it
	// was. After that, success proves nothing about files written earlier.
	r.syncMu.Lock()
	defer r.syncMu.Unlock()
	r.syncFailed = r.syncFailed || unix.Syncfs(r.fd) != nil
	return !r.syncFailed
}

// Before Linux 5.8, syncfs succeeds even when a write has failed.
var syncfsReportsErrors = sync.OnceValue(func() bool {
	var name unix.Utsname
	if unix.Uname(&name) != nil {
		return false
	}
	var major, minor int
	_, err := fmt.Sscanf(unix.ByteSliceToString(name.Release[:]), "%d.%d", &major, &minor)
	return err == nil && (major > 5 || major == 5 && minor >= 8)
})
