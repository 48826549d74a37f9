package krum

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strconv"
	"strings"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/zeebo/blake3"
)

// A compressed metric is a file of zstd frames, the segments. While its job
// runs, the rows since the last segment are in a plain file beside it, the tail,
// whose name ends in the size that the segments had when it began. So at any
// moment the rows are the segments up to the newest tail, and then that tail.

const (
	compressedSuffix = ".zst"
	// Segments are smaller in a job with many metrics, whose tails are all in memory.
	segmentSize, smallSegmentSize, manyMetrics = 256 << 10, 24 << 10, 100
	// A reader refuses a file that expands more than this many times, beyond an allowance.
	mostExpansion, expansionAllowance = 1000, 64 << 20
)

func (m MetricInfo) compressed() bool { return strings.HasSuffix(m.Name, compressedSuffix) }

func tailName(file string, offset int64) string { return file + "." + strconv.FormatInt(offset, 10) }

// The fastest level compresses these rows best.
var segmentEncoder = sync.OnceValue(func() *zstd.Encoder {
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithAllLitEntropyCompression(true), zstd.WithWindowSize(1<<20))
	return encoder
})

func encodeSegment(rows []byte) []byte {
	frame := segmentEncoder().EncodeAll(rows, make([]byte, 0, len(rows)/2))
	// A skippable frame keeps even the most repetitive rows within what a reader accepts.
	if short := len(rows)/mostExpansion + 1 - len(frame); short > 0 {
		frame = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(frame, 0x184D2A50), uint32(short))
		frame = append(frame, make([]byte, short)...)
	}
	return frame
}

// packTail moves the tail into a segment, and starts another unless it is the last.
func (s *sink) packTail(last bool) error {
	files, old, segments := s.rec.store.files, s.path, s.rec.dir+"/"+metricsDir+"/"+s.info.Name
	if err := s.closeOut(); err != nil {
		return err
	}
	rows, err := files.read(old)
	if err != nil {
		return err
	} else if int64(len(rows)) < s.written {
		return damaged(old, io.ErrUnexpectedEOF)
	}
	if s.written > 0 {
		frame := encodeSegment(rows[:s.written])
		if err := files.write(segments, appendTo, frame); err != nil {
			return errors.Join(err, files.truncate(segments, s.info.Size))
		}
		if s.hash == nil && last {
			s.unhashed = frame
		} else if s.hash == nil {
			s.hash = blake3.New()
		}
		if s.hash != nil {
			_, _ = s.hash.Write(frame)
		}
		s.info.Size, s.written = s.info.Size+int64(len(frame)), 0
	}
	if !last {
		if err := s.begin(tailName(segments, s.info.Size), nil); err != nil {
			return err
		}
	}
	return files.remove(old)
}

var segmentDecoders = sync.Pool{New: func() any {
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(expansionAllowance))
	return decoder
}}

// expand calls read with the rows that size bytes of segments hold.
func expand(segments io.Reader, size int64, read func(io.Reader) error) error {
	decoder := segmentDecoders.Get().(*zstd.Decoder)
	defer segmentDecoders.Put(decoder)
	if err := decoder.Reset(segments); err != nil {
		return err
	}
	limited := &io.LimitedReader{R: decoder, N: size*mostExpansion + expansionAllowance}
	if err := read(limited); limited.N > 0 {
		return err
	}
	return fmt.Errorf("it expands to more than %d times its size", mostExpansion)
}

// readLive calls read with the text of a metric that may be growing, or whose job was killed.
func (s *Store) readLive(name string, read func(io.Reader) error) error {
	var tail []byte
	packed := int64(-1)
	if strings.HasSuffix(name, compressedSuffix) {
		names, err := s.files.list(path.Dir(name))
		for _, other := range names {
			if digits, ok := strings.CutPrefix(other, path.Base(name)+"."); ok {
				if offset, err := strconv.ParseInt(digits, 10, 64); err == nil {
					packed = max(packed, offset)
				}
			}
		}
		if err == nil && packed >= 0 {
			if tail, err = s.files.read(tailName(name, packed)); isMissing(err) {
				return s.readLive(name, read) // It has just become a segment.
			}
		}
		if err != nil {
			return err
		}
	}
	return s.withFile(name, func(file io.Reader, size int64) error {
		if !strings.HasSuffix(name, compressedSuffix) {
			return read(file)
		} else if packed >= 0 {
			file = io.LimitReader(file, packed)
		}
		return expand(file, size, func(rows io.Reader) error { return read(io.MultiReader(rows, bytes.NewReader(tail))) })
	})
}

func (s *Store) withFile(name string, read func(file io.Reader, size int64) error) error {
	file, err := s.files.open(name, os.O_RDONLY)
	if isMissing(err) {
		return damaged(name, err)
	} else if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	} else if !info.Mode().IsRegular() {
		return damaged(name, errors.New("it is not a regular file"))
	}
	return read(file, info.Size())
}
