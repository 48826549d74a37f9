package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/afero"
	"github.com/spf13/cobra"

	"krum"
	"krum/fs"
	"krum/internal/cell"
)

// A view is the store that a command line names, or one named sweep in it.
type view struct {
	store *krum.Store
	sweep *krum.Sweep // nil for the whole store
	fsys  afero.Fs
	// archive is set if the store is one, and so cannot be changed.
	archive bool
}

// withView makes a command that runs on the STORE in its first argument, and
// on the sweep in its --sweep flag, if it has one.
func withView(run func(cmd *cobra.Command, v *view, args []string) error) func(*cobra.Command, []string) error {
	return stoppable(func(cmd *cobra.Command, args []string) error {
		v, err := openView(cmd, args[0])
		if err != nil {
			return err
		}
		defer v.close()
		return run(cmd, v, args[1:])
	})
}

func sweepFlag(cmd *cobra.Command) {
	cmd.Flags().StringP("sweep", "s", "", "take only the sweep that ran with this `name`")
	completeFrom(cmd, "sweep")
}

func jsonFlag(cmd *cobra.Command) *bool { return cmd.Flags().Bool("json", false, "write JSON") }

func sweepName(cmd *cobra.Command) string {
	name, _ := cmd.Flags().GetString("sweep")
	return name
}

func openView(cmd *cobra.Command, path string) (*view, error) {
	info, err := os.Stat(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, missingPath(path)
	} else if err != nil {
		return nil, err
	}
	v, open := &view{archive: !info.IsDir()}, fs.Disk
	if v.archive {
		open = fs.Archive
	}
	if v.fsys, err = open(path); err != nil {
		return nil, err
	}
	if v.store, err = krum.OpenFS(v.fsys); err == nil {
		err = v.checkIsStore(path)
	}
	if err == nil && cmd.Flags().Changed("sweep") {
		v.sweep, err = v.store.Sweep(sweepName(cmd))
	}
	if err != nil {
		v.close()
		return nil, err
	}
	return v, nil
}

func (v *view) close() {
	if closer, ok := v.fsys.(io.Closer); ok {
		_ = closer.Close() // every change is durable already
	}
}

// checkIsStore knows Python's stores, which have no format file, by their finished jobs.
func (v *view) checkIsStore(path string) error {
	if marked, _ := afero.Exists(v.fsys, ".krum.json"); marked {
		return nil
	}
	if folders, err := v.store.Folders(); err != nil || len(folders) > 0 {
		return err
	}
	return fmt.Errorf("%q is not a store: it has no jobs, and holds %s", path, contentsOf(v.fsys, "."))
}

// missingPath says what the nearest directory that does exist holds.
func missingPath(path string) error {
	dir := filepath.Dir(filepath.Clean(path))
	for !isDir(dir) && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
	}
	return fmt.Errorf("%q does not exist; %q holds %s", path, dir, contentsOf(afero.NewOsFs(), dir))
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// contentsOf lists a directory, with the directories in it first.
func contentsOf(fsys afero.Fs, dir string) string {
	entries, _ := afero.ReadDir(fsys, dir)
	var dirs, files []string
	for _, e := range entries {
		switch {
		case strings.HasPrefix(e.Name(), "."):
		case e.IsDir():
			dirs = append(dirs, e.Name()+"/")
		default:
			files = append(files, e.Name())
		}
	}
	if len(dirs)+len(files) == 0 {
		return "nothing"
	}
	return cell.List(slices.Concat(dirs, files))
}

func (v *view) list() ([]krum.Entry, error) {
	if v.sweep != nil {
		return v.sweep.List(), nil
	}
	return v.store.List()
}

// reportDamage ends a command that has done its work in spite of faults.
func reportDamage(cmd *cobra.Command, faults ...error) error {
	err := errors.Join(faults...)
	if err == nil {
		return nil
	}
	complain(cmd.ErrOrStderr(), err)
	return exitFound
}
