// Package owner makes names that are unique across processes and hosts, and
// tells whether the process that made one still uses it.
package owner

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"sync"

	"github.com/zeebo/blake3"
)

// host identifies the set of processes whose IDs mean the same as ours. On
// Linux, a container or a reboot makes another host.
var host = sync.OnceValue(func() string {
	name, _ := os.Hostname()
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	pids, _ := os.Readlink("/proc/self/ns/pid")
	sum := blake3.Sum256(fmt.Appendln(nil, name, boot, pids))
	return hex.EncodeToString(sum[:6])
})

var held sync.Map

// Random returns 16 random hex digits.
func Random() string {
	var b [8]byte
	rand.Read(b[:])
	return hex.EncodeToString(b[:])
}

// Claim returns a new token, HOST-PID-RANDOM, which is in use until Release
// or the end of the process.
func Claim() string {
	token := host() + "-" + strconv.Itoa(os.Getpid()) + "-" + Random()
	held.Store(token, true)
	return token
}

// Release ends a claim.
func Release(token string) { held.Delete(token) }

var tokenParts = regexp.MustCompile(`^([0-9a-f]{12})-(\d+)-[0-9a-f]{16}$`)

// InUse reports whether a token may still be claimed. The answer is known
// only for this host's tokens.
func InUse(token string) (inUse, known bool) {
	parts := tokenParts.FindStringSubmatch(token)
	if parts == nil || parts[1] != host() {
		return true, false
	}
	pid, err := strconv.Atoi(parts[2])
	if err != nil {
		return true, false
	}
	if pid == os.Getpid() {
		_, ok := held.Load(token)
		return ok, true
	}
	return exists(pid), true
}
