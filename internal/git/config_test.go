package git

import (
	"path/filepath"
	"strings"
	"testing"
)

const sampleConfig = `# comment
[Core] FileMode = false ; comment
	empty =
	quoted = " a # b " c  # comment
[alias "Mixed \"Case\".x"]
	long = "!f() { \
	echo \"a\\b\"\n; }"
[old.Style]
	last=1`

func TestParseConfigAgreesWithGit(t *testing.T) {
	dir := sandbox(t)
	write(t, filepath.Join(dir, "config"), sampleConfig)
	settings, err := parseConfig(sampleConfig)
	check(t, err)
	var got strings.Builder
	for _, s := range settings {
		got.WriteString(s.key + "=" + s.value + "\n")
	}
	if want := run(t, dir, "git config --file config --list"); got.String() != want {
		t.Errorf("got:\n%swant:\n%s", &got, want)
	}
}

func TestParseConfigCutShort(t *testing.T) {
	whole, err := parseConfig(sampleConfig)
	check(t, err)
	for n := range len(sampleConfig) {
		settings, _ := parseConfig(sampleConfig[:n]) // An error gives no settings.
		for i := range len(settings) - 1 {
			if settings[i] != whole[i] {
				t.Errorf("cut at %d: got %q, want %q", n, settings[i], whole[i])
			}
		}
	}
}

func TestSettingsFromTheEnvironment(t *testing.T) {
	root := sandbox(t)
	run(t, root, committed+`touch a.one; mkdir ~/git; echo '*.one' >~/git/ignore
		printf '[core]\nexcludesFile=~/git/ignore' >~/extra`)
	home := filepath.Dir(root)
	for name, env := range map[string][]string{
		"XDG":    {"XDG_CONFIG_HOME=" + home},
		"global": {"GIT_CONFIG_GLOBAL=" + home + "/extra"},
		"system": {"GIT_CONFIG_NOSYSTEM=0", "GIT_CONFIG_SYSTEM=" + home + "/extra"},
		"count":  {"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=core.excludesFile", "GIT_CONFIG_VALUE_0=~/git/ignore"},
	} {
		t.Run(name, func(t *testing.T) {
			before := status(Read(root, Options{}))
			for _, variable := range env {
				name, value, _ := strings.Cut(variable, "=")
				t.Setenv(name, value)
			}
			if after := status(Read(root, Options{})); before != dirty || after != clean {
				t.Errorf("went from %s to %s, want from dirty to clean", before, after)
			}
		})
	}
}
