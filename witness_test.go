package krum

import (
	"runtime/debug"
	"testing"
)

func TestBuildSettingsThatChangeResults(t *testing.T) {
	for _, c := range []struct{ key, value, want string }{
		{"-tags", "b,a,b", "a,b"},
		{"GOAMD64", "v1", ""},
		{"GOAMD64", "v2", ""},
		{"GOAMD64", "v3", "v3"},
		{"GOAMD64", "v4", "v4"},
		{"CGO_CFLAGS", "-ffast-math", "-ffast-math"},
		{"GOARCH", "arm64", ""},
		{"-trimpath", "true", ""},
	} {
		wantEqual(t, behaviourOf([]debug.BuildSetting{{Key: c.key, Value: c.value}})[c.key], c.want)
	}
}
