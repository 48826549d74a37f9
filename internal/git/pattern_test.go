package git

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
)

// TestIgnoresAgreesWithGit gives each of many directories its own .gitignore,
// written by hand or at random, and asks git about the same paths in each.
func TestIgnoresAgreesWithGit(t *testing.T) {
	root := sandbox(t)
	files := []string{
		"[!a]", "[^a]", "a/**", "a/**\n!a/b", "**/a/b", "a/**/b/c", "*\n!a", "*\n!*/\n!c", "a/", "/b", "a**b", "a/**/",
		`\#a`, "#a", `\!a`, "a ", `a\ `, "[[:upper:]]", "[[:nonsense:]]", "[]a]", "[a-]", "[a", `a\`, "?", "??", "/", "!",
	}
	terms := []string{"a", "b", "c", "/", "/", "*", "/**/", "?", "[a-b]", "[!b]", "\n", "\n!", "\n**/"}
	rng := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		var text strings.Builder
		for range 1 + rng.IntN(7) {
			text.WriteString(terms[rng.IntN(len(terms))])
		}
		files = append(files, text.String())
	}
	paths := strings.Split("a,b,c,A,ab,axb,é,#a,!a,a ,],-,[a,a/a,a/b,a/c,b/a,ab/c,a/a/b,a/b/c,b/a/b,a/b/b/c,a/c/b/c", ",")

	var input strings.Builder
	for i, text := range files {
		write(t, filepath.Join(root, fmt.Sprint(i), ".gitignore"), text)
		for _, path := range paths {
			fmt.Fprintf(&input, "%d/%s\x00", i, path)
		}
	}
	write(t, filepath.Join(root, "..", "input"), input.String())
	ignoredByGit := map[string]bool{}
	for path := range strings.SplitSeq(run(t, root, "git init -q; git check-ignore -z --stdin <../input"), "\x00") {
		ignoredByGit[path] = true
	}

	for i, text := range files {
		dir := fmt.Sprint(i, "/")
		patterns := appendIgnores(nil, dir, text)
		for _, path := range paths {
			got := ignores(patterns, dir+path, false)
			for end := range len(path) {
				got = got || path[end] == '/' && ignores(patterns, dir+path[:end], true)
			}
			if got != ignoredByGit[dir+path] {
				t.Errorf(".gitignore %q, path %q: ignored = %v, but git disagrees", text, path, got)
			}
		}
	}
}
