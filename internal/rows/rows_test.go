package rows

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

func scan(data []byte, dtype string, live bool) (*Columns, error) {
	s := Scanner{Into: NewColumns(dtype, 0), Live: live}
	return s.Into, s.Scan(bytes.NewReader(data))
}

// Whatever is pushed comes back, and a file cut anywhere gives whole rows or an error.
func FuzzStrings(f *testing.F) {
	f.Add("a,\"b\"\r\n", "", uint(17))
	f.Add(strings.Repeat("\"\n", 200_000), "\x00", uint(300_000))
	f.Fuzz(func(t *testing.T, a, b string, cut uint) {
		data, want := []byte(Header), []string{a, b}
		for i, s := range want {
			data = append(AppendString(AppendStep(data, i), s), '\n')
		}
		if c, err := scan(data, String, false); err != nil || !slices.Equal(c.Strings, want) {
			t.Fatalf("got %q, %v", c.Strings, err)
		}
		torn := data[:cut%uint(len(data))]
		if c, err := scan(torn, String, true); err != nil || !slices.Equal(c.Strings, want[:c.Steps.Len()]) {
			t.Fatalf("cut at %d: got %q, %v", len(torn), c.Strings, err)
		}
	})
}

func FuzzScan(f *testing.F) {
	f.Add([]byte(Header+"0,1.5\r\n1e3,nan\n\x00\x00"), uint8(0))
	f.Add([]byte(Header+"0,True\n1,\"x\" \n"), uint8(2))
	f.Fuzz(func(t *testing.T, data []byte, which uint8) {
		c, err := scan(data, []string{Float, Int, Bool, String}[which%4], which&4 != 0)
		if err == nil && c.Steps.Len() != c.Numbers.Len()+len(c.Strings) {
			t.Errorf("%d steps for other values", c.Steps.Len())
		}
	})
}

func FuzzEscape(f *testing.F) {
	for _, name := range []string{"train/loss", "..", "nul.x", "a+b", strings.Repeat("損", 100)} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		stem := Escape(name, false)
		if back, ok := Unescape(stem); ok && back != name || len(stem) > longestStem || stem[0] == '.' || strings.ContainsAny(stem, `/\:`) {
			t.Errorf("%q becomes %q, and then %q", name, stem, back)
		}
	})
}
