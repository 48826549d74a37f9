package gocmd

import (
	"errors"
	"os"
	"path/filepath"
	"time"
)

// CacheDir is where krum keeps what it can compute again: $KRUM_CACHE, or a
// directory in the user's cache. It is empty if there is neither.
func CacheDir() string {
	if dir := os.Getenv("KRUM_CACHE"); dir != "" {
		dir, _ = filepath.Abs(dir)
		return dir
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "krum")
}

// Touch marks a cache entry as used.
func Touch(entry string) { _ = os.Chtimes(entry, time.Time{}, time.Now()) }

// Trim removes the entries of one of the cache's directories that have not
// been used for some days.
func Trim(dir string, days time.Duration) {
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if info, err := e.Info(); err == nil && time.Since(info.ModTime()) > days*24*time.Hour {
			_ = os.RemoveAll(filepath.Join(dir, e.Name()))
		}
	}
}

// WriteAtomic writes a cache entry, so that no reader finds a part of it.
func WriteAtomic(file string, data []byte, perm os.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(filepath.Dir(file), "new-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(f.Name()) }()
	_, err = f.Write(data)
	if err = errors.Join(err, f.Chmod(perm), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), file)
}
