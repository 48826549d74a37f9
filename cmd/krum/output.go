package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// writeFile puts what write gives in a file, which keeps its earlier content
// unless all of that succeeds.
func writeFile(path string, write func(io.Writer) error) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	dir := filepath.Dir(path)
	if !isDir(dir) {
		return missingPath(dir)
	}
	earlier, err := os.Stat(path)
	exists := err == nil
	if exists && !earlier.Mode().IsRegular() { // a device or a pipe, or else an error
		return writeTo(path, 0, write)
	}
	temp := filepath.Join(dir, ".krum-"+rand.Text())
	err = writeTo(temp, os.O_CREATE|os.O_EXCL, write)
	if err == nil && exists {
		err = os.Chmod(temp, earlier.Mode())
	}
	if err == nil {
		err = os.Rename(temp, path)
	}
	if err != nil {
		_ = os.Remove(temp)
	}
	if fault, ok := errors.AsType[*os.PathError](err); ok && fault.Path == temp {
		return fmt.Errorf("write %s: %w", path, fault.Err)
	}
	return err
}

func writeTo(path string, flag int, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|flag, 0o666)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}

// A watchedWriter counts on a meter, and fails once its context has ended.
type watchedWriter struct {
	ctx      context.Context
	w        io.Writer
	progress *meter
}

func (w watchedWriter) Write(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	w.progress.bytes.Add(int64(len(p)))
	return w.w.Write(p)
}
