package git

import (
	"crypto/sha1"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// Damage is an error while there is a checksum. Without one, as under
// index.skipHash, it may go unnoticed but must not crash the reader.
func TestDamagedIndex(t *testing.T) {
	root := sandbox(t)
	run(t, root, committed+"git update-index --skip-worktree main.go")
	repo, err := open(root)
	check(t, err)
	file := filepath.Join(repo.gitDir, "index")
	for _, version := range []string{"3", "4"} {
		run(t, root, "git update-index --index-version "+version)
		data, err := os.ReadFile(file)
		check(t, err)
		body := data[:len(data)-sha1.Size]
		for i := range body {
			flipped := slices.Clone(data)
			flipped[i] ^= 0xff
			if _, err := decodeIndex(flipped); err == nil {
				t.Errorf("version %s: damage to byte %d went unnoticed", version, i)
			}
			for _, damaged := range [][]byte{flipped[:len(body)], body[:i]} {
				if idx, err := decodeIndex(slices.Concat(damaged, make([]byte, sha1.Size))); err == nil {
					new(verdict).compareStaged(repo, idx)
					new(verdict).compareWorktree(repo, idx)
				}
			}
		}
	}
}
