package git

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// BenchmarkRead times a clean tree, the slowest kind, of 50,000 tracked files
// in 1,000 directories beside 10,000 ignored ones.
func BenchmarkRead(b *testing.B) {
	root := sandbox(b)
	for i := range 50_000 {
		write(b, filepath.Join(root, fmt.Sprintf("src/%d/%d/%d.go", i/2500, i/50, i)), fmt.Sprintln("package p", i%50))
	}
	for i := range 10_000 {
		write(b, filepath.Join(root, fmt.Sprintf("build/%d/%d.o", i/50, i)), "")
	}
	// git takes a file from the same second as the index for racy.
	run(b, root, "sleep 1"+committed+"sleep 1; settle")

	read := func(opts Options, want string) func(*testing.B) {
		return func(b *testing.B) {
			for b.Loop() {
				if got := Read(root, opts); status(got) != want {
					b.Fatalf("got %s, want %s", describe(got), want)
				}
			}
		}
	}
	gitStatus := func(b *testing.B) {
		for b.Loop() {
			check(b, exec.Command("git", "-C", root, "status", "--porcelain").Run())
		}
	}
	b.Run("clean", read(Options{}, clean))
	b.Run("clean-built", read(Options{Built: time.Now()}, clean))
	b.Run("clean-git-status", gitStatus)
	run(b, root, "echo edited >main.go")
	b.Run("dirty", read(Options{}, dirty))
	b.Run("dirty-git-status", gitStatus)
}
