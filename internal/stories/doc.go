// Package stories tests krum on real programs, which it edits, builds and runs
// with the go command, plainly and traced.
//
// The stories that recompile the standard library or krum's dependencies run
// only if KRUM_LONG_TESTS is set.
package stories
