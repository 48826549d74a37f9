package filehash

import (
	"io/fs"
	"syscall"
	"time"
)

// identity returns a file's inode and change time, which no program can set.
func identity(info fs.FileInfo) (uint64, time.Time) {
	st := info.Sys().(*syscall.Stat_t)
	return st.Ino, time.Unix(st.Ctimespec.Unix())
}
