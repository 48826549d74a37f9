package fs

import (
	"cmp"
	"errors"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sync/errgroup"
)

const (
	// Above this many names, one flush of the whole filesystem is faster than
	// one of each, although it also waits for other programs' writes.
	manyNames = 50
	// Syncs that are in flight together share a journal commit.
	parallelSyncs = 32
)

func (d *disk) SyncAll(names []string) error {
	if len(names) == 0 {
		return nil
	}
	if len(names) > manyNames {
		synced := false
		if err := d.inRoot(func(r *root) error { synced = r.syncFS(names); return nil }); err != nil {
			return pathError("sync", ".", err)
		}
		if synced {
			return nil
		}
	}
	return d.syncEach(names)
}

func (d *disk) syncEach(names []string) error {
	var group errgroup.Group
	group.SetLimit(parallelSyncs)
	for _, name := range names[1:] {
		group.Go(func() error { return d.at("sync", name, syncName) })
	}
	return cmp.Or(d.at("sync", names[0], syncName), group.Wait())
}

func syncName(r *root, name string) error {
	flag := os.O_RDONLY
	if runtime.GOOS == "windows" {
		// Windows flushes only through a handle that can write.
		if info, err := r.Stat(name); err != nil || info.IsDir() {
			return err
		}
		flag = os.O_WRONLY
	}
	f, err := r.OpenFile(name, flag|noWait, 0)
	if err != nil {
		return err
	}
	return cmp.Or(syncFile(f), f.Close())
}

// syncFile syncs f. Windows and some network filesystems have no way to sync a
// directory, and that is no error.
func syncFile(f *os.File) error {
	err := f.Sync()
	if err == nil {
		return nil
	}
	if runtime.GOOS == "windows" || errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		if info, statErr := f.Stat(); statErr == nil && info.IsDir() {
			return nil
		}
	}
	return err
}
