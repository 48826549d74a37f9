//go:build !linux && !darwin

package filehash

import (
	"io/fs"
	"time"
)

// identity has no change time to give here, so no digest is ever cached.
func identity(fs.FileInfo) (uint64, time.Time) { return 0, time.Time{} }
