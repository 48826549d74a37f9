package child

import (
	"context"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
)

type testKey struct{}

var testFunction = regexp.MustCompile(`\.((Test|Benchmark|Example|Fuzz)\w*)`)

// InTest notes in ctx which test is calling, so that its children run no other.
func InTest(ctx context.Context) context.Context {
	if !testing.Testing() {
		return ctx
	}
	pcs := make([]uintptr, 256)
	frames := runtime.CallersFrames(pcs[:runtime.Callers(0, pcs)])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if m := testFunction.FindStringSubmatch(frame.Function); m != nil && m[1] != "TestMain" && strings.HasSuffix(frame.File, "_test.go") {
			ctx = context.WithValue(ctx, testKey{}, m[1])
		}
	}
	return ctx
}

// These flags would have a test's child write over its parent's files, or forbid it to exit.
var parentsFlag = regexp.MustCompile(`^-test\.(paniconexit0|testlogfile|\w*profile|trace|gocoverdir|count|shuffle)(=|$)`)

func arguments(ctx context.Context) []string {
	if !testing.Testing() {
		return startArgs
	}
	args := slices.DeleteFunc(slices.Clone(startArgs[1:]), parentsFlag.MatchString)
	if name, ok := ctx.Value(testKey{}).(string); ok {
		only := []string{"-test.run=^" + name + "$", "-test.bench=^" + name + "$"}
		args = append(only, slices.DeleteFunc(args, func(arg string) bool {
			return strings.HasPrefix(arg, "-test.run=") || strings.HasPrefix(arg, "-test.bench=")
		})...)
	}
	return append(startArgs[:1:1], args...)
}
