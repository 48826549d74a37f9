//go:build !unix

package git

import "os"

func lstat(_ *os.File, path string) (fileStat, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return fileStat{}, err
	}
	return fileStat{mode: info.Mode(), size: info.Size(), mtime: info.ModTime().UnixNano()}, nil
}
