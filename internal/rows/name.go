package rows

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/zeebo/blake3"
)

// longestStem leaves room, in a name of 255 bytes, for suffixes and for the
// filesystems that encrypt names.
const longestStem = 120

// Windows reserves these names, whatever their extension.
var device = regexp.MustCompile(`(?i)^(con|prn|aux|nul|com\d|lpt\d)(\.|$)`)

// Escape turns any name into a stem that is a valid file name on every system.
// It percent-encodes, which Unescape reverses, unless the result is too long or
// unique is set: then the stem is cut short and ends in "+" and a hash.
func Escape(name string, unique bool) string {
	var b []byte
	for i := range len(name) {
		c := name[i]
		plain := c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' || strings.IndexByte("-_.~", c) >= 0
		if !plain || i == 0 && (c == '.' || device.MatchString(name)) {
			b = fmt.Appendf(b, "%%%02X", c)
		} else {
			b = append(b, c)
		}
	}
	if unique || len(b) > longestStem || name == "" {
		sum := blake3.Sum256([]byte(name))
		b = fmt.Appendf(b[:min(len(b), longestStem-17)], "+%x", sum[:8])
	}
	return string(b)
}

// Unescape recovers a name from its stem, unless the stem was cut short.
func Unescape(stem string) (name string, ok bool) {
	name, err := url.PathUnescape(stem)
	return name, err == nil && !strings.Contains(stem, "+")
}
