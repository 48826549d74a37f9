package child

import (
	"bytes"
	"io"
)

// A relay passes on what a stream holds after a marker. What comes before is
// main's own output, which the parent has printed already.
type relay struct {
	marker  string
	to, log io.Writer
	began   bool
	recent  []byte
}

func (r *relay) Write(p []byte) (int, error) {
	const kept = 64 << 10
	text := p
	r.recent = append(r.recent[max(0, len(r.recent)-kept):], p...)
	if !r.began {
		if _, text, r.began = bytes.Cut(r.recent, []byte(r.marker)); !r.began {
			return len(p), nil
		}
		r.recent = text
	}
	if len(text) > 0 {
		// A log that fails has failed the job, and a closed stream is no reason to.
		_, _ = r.to.Write(text)
		_, _ = r.log.Write(text)
	}
	return len(p), nil
}
