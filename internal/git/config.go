package git

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// A config maps a key such as "core.filemode" to its last value. Section and
// variable names are in lower case.
//
// go-git's decoder is not used, because it loses the order of settings and
// includes, and reads a bare key (true) like an empty one (false).
type config map[string]string

// loadConfig reads the settings from every source, in git's order.
func loadConfig(r *repository) (config, error) {
	var files []string
	if !truth(os.Getenv("GIT_CONFIG_NOSYSTEM")) {
		if file, ok := os.LookupEnv("GIT_CONFIG_SYSTEM"); ok {
			files = append(files, file)
		} else {
			files = append(files, "/etc/gitconfig")
		}
	}
	if file, ok := os.LookupEnv("GIT_CONFIG_GLOBAL"); ok {
		files = append(files, file)
	} else {
		files = append(files, userFile("config"), expandHome("~/.gitconfig"))
	}
	files = append(files, filepath.Join(r.commonDir, "config"))

	c := config{}
	for _, file := range files {
		if err := c.read(r, file, 0); err != nil {
			return nil, err
		}
	}
	if c.bool("extensions.worktreeconfig", false) {
		if err := c.read(r, filepath.Join(r.gitDir, "config.worktree"), 0); err != nil {
			return nil, err
		}
	}
	count, _ := strconv.Atoi(os.Getenv("GIT_CONFIG_COUNT")) // unset means none
	for i := range count {
		key, ok := os.LookupEnv(fmt.Sprint("GIT_CONFIG_KEY_", i))
		if !ok {
			return nil, fmt.Errorf("GIT_CONFIG_KEY_%d is not set", i)
		}
		c[strings.ToLower(key)] = os.Getenv(fmt.Sprint("GIT_CONFIG_VALUE_", i))
	}
	return c, nil
}

// read adds the settings of a file, if it exists, and of those it includes.
func (c config) read(r *repository, file string, depth int) error {
	const maxDepth = 10 // git's MAX_INCLUDE_DEPTH
	if depth > maxDepth {
		return fmt.Errorf("%s: includes are nested too deeply", file)
	}
	text, err := readOptional(file)
	if err != nil {
		return err
	}
	settings, err := parseConfig(text)
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	for _, s := range settings {
		c[s.key] = s.value
		section, isPath := strings.CutSuffix(s.key, ".path")
		condition, conditional := strings.CutPrefix(section, "includeif.")
		if !isPath || !conditional && section != "include" {
			continue
		}
		holds, known := true, true
		if conditional {
			holds, known = r.satisfies(condition, filepath.Dir(file))
		}
		included := resolve(filepath.Dir(file), expandHome(s.value))
		if holds {
			err = c.read(r, included, depth+1)
		} else if !known {
			err = checkIrrelevant(r, included, depth+1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkIrrelevant fails if it matters whether a file is included.
func checkIrrelevant(r *repository, file string, depth int) error {
	c := config{}
	if err := c.read(r, file, depth); err != nil {
		return err
	}
	for _, name := range []string{"excludesfile", "attributesfile", "autocrlf", "filemode", "symlinks", "ignorecase"} {
		if _, ok := c["core."+name]; ok {
			return fmt.Errorf("%s sets core.%s under a condition that is not supported", file, name)
		}
	}
	return nil
}

// satisfies evaluates the condition of an includeIf section found in dir.
func (r *repository) satisfies(condition, dir string) (holds, known bool) {
	kind, glob, _ := strings.Cut(condition, ":")
	if strings.HasSuffix(glob, "/") {
		glob += "**"
	}
	switch kind {
	case "onbranch":
		return r.branch != "" && matchPath(glob, r.branch), true
	case "gitdir", "gitdir/i":
		if rest, ok := strings.CutPrefix(glob, "~/"); ok {
			glob = realPath(expandHome("~/")) + "/" + rest
		} else if rest, ok := strings.CutPrefix(glob, "./"); ok {
			glob = realPath(dir) + "/" + rest
		} else if !filepath.IsAbs(glob) {
			glob = "**/" + glob
		}
		gitDir := filepath.ToSlash(r.gitDir)
		if kind == "gitdir/i" {
			glob, gitDir = strings.ToLower(glob), strings.ToLower(gitDir)
		}
		return matchPath(glob, gitDir), true
	}
	return false, false
}

// realPath returns path with slashes and, if it exists, no symbolic links.
func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	return filepath.ToSlash(path)
}

func (c config) bool(key string, fallback bool) bool {
	if value, ok := c[key]; ok {
		return truth(value)
	}
	return fallback
}

func truth(value string) bool {
	switch strings.ToLower(value) {
	case "", "false", "no", "off", "0":
		return false
	}
	return true
}

// userSetting returns the file that key names, or else the user's file of the
// given name.
func (r *repository) userSetting(key, name string) string {
	file, ok := r.config[key]
	if !ok {
		return userFile(name)
	}
	if file == "" {
		return ""
	}
	return resolve(r.root, expandHome(file))
}

// userFile returns the path of a file in git's XDG directory.
func userFile(name string) string {
	if dir := os.Getenv("XDG_CONFIG_HOME"); dir != "" {
		return filepath.Join(dir, "git", name)
	}
	return expandHome("~/.config/git/" + name)
}

// expandHome replaces a leading "~/". With no home directory it returns "".
func expandHome(path string) string {
	rest, ok := strings.CutPrefix(path, "~/")
	if !ok {
		return path
	}
	home := os.Getenv("HOME") // git prefers it on Windows too
	if home == "" {
		var err error
		if home, err = os.UserHomeDir(); err != nil {
			return ""
		}
	}
	return filepath.Join(home, rest)
}

// readOptional returns the text of a file, or "" if there is none.
func readOptional(file string) (string, error) {
	data, err := os.ReadFile(file)
	if err != nil && !absent(err) {
		return "", err
	}
	return plainText(string(data)), nil
}

// plainText returns text with Unix line endings and no byte order mark.
func plainText(text string) string {
	return strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
}
