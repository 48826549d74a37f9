// Package lazy compiles regular expressions when they are first used. Every
// program that imports krum would otherwise pay for them all at each start.
package lazy

import (
	"regexp"
	"strings"
	"sync"
)

// A Regexp returns its expression, compiled.
type Regexp func() *regexp.Regexp

// New is regexp.MustCompile.
func New(expression string) Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

// OneOf matches a string that any of the expressions matches whole.
func OneOf(expressions ...string) Regexp { return New("^(?:" + strings.Join(expressions, "|") + ")$") }

// MatchString reports whether s holds a match.
func (r Regexp) MatchString(s string) bool { return r().MatchString(s) }
