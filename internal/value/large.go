package value

import (
	"hash/maphash"
	"sync"

	"github.com/zeebo/blake3"
)

// Large remembers the digests of long runs of bytes by a checksum, which is
// several times faster to compute. The zero value is ready, and safe for concurrent use.
type Large struct{ digests sync.Map }

var seed = maphash.MakeSeed()

func (l *Large) sum(data []byte) Digest {
	const long = 1 << 20
	if l == nil || len(data) < long {
		return blake3.Sum256(data)
	}
	var halves [2]uint64
	var wg sync.WaitGroup
	wg.Go(func() { halves[0] = maphash.Bytes(seed, data[:len(data)/2]) })
	halves[1] = maphash.Bytes(seed, data[len(data)/2:])
	wg.Wait()
	digest, ok := l.digests.Load(halves)
	if !ok {
		digest = blake3.Sum256(data)
		l.digests.Store(halves, digest)
	}
	return digest.(Digest)
}
