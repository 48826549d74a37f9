package git

import (
	"errors"
	"strings"
)

type setting struct{ key, value string }

var errConfigSyntax = errors.New("bad configuration syntax")

// parseConfig returns the settings in a file's text, in order. The syntax is
// that of git-config(1).
func parseConfig(text string) ([]setting, error) {
	var settings []setting
	var section string
	var err error
	for text += "\n"; err == nil; {
		text = strings.TrimLeft(text, " \t\r\n")
		switch {
		case text == "":
			return settings, nil
		case text[0] == '#' || text[0] == ';':
			_, text, _ = strings.Cut(text, "\n")
		case text[0] == '[':
			section, text, err = parseSection(text[1:])
		default:
			end := strings.IndexAny(text, "= \t\n")
			s := setting{section + "." + strings.ToLower(text[:end]), "true"}
			text = strings.TrimLeft(text[end:], " \t")
			if text[0] == '=' {
				s.value, text, err = parseValue(text[1:])
			} else if text[0] != '\n' {
				err = errConfigSyntax
			}
			settings = append(settings, s)
		}
	}
	return nil, err
}

// parseSection reads `name]` or `name "subsection"]`.
func parseSection(text string) (section, rest string, err error) {
	end := strings.IndexAny(text, "]\"\n")
	name := []byte(strings.ToLower(strings.TrimSpace(text[:end])))
	if text[end] == '"' {
		name = append(name, '.')
		for end++; text[end] != '"'; end++ {
			if text[end] == '\\' {
				end++
			}
			if text[end] == '\n' {
				return "", "", errConfigSyntax
			}
			name = append(name, text[end])
		}
		end++
	}
	if text[end] != ']' {
		return "", "", errConfigSyntax
	}
	return string(name), text[end+1:], nil
}

// parseValue reads up to the end of a line, or to a comment.
func parseValue(text string) (value, rest string, err error) {
	var out []byte
	var quoted bool
	var kept int // the length of out without trailing, unquoted space
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\n' && quoted:
			return "", "", errConfigSyntax
		case c == '\n', !quoted && (c == '#' || c == ';'):
			return string(out[:kept]), text[i:], nil
		case !quoted && (c == ' ' || c == '\t'):
			if len(out) > 0 {
				out = append(out, c)
			}
			continue
		case c == '"':
			quoted = !quoted
		case c == '\\':
			i++
			if n := strings.IndexByte(`ntb\"`, text[i]); n >= 0 {
				out = append(out, "\n\t\b\\\""[n])
			} else if text[i] != '\n' {
				return "", "", errConfigSyntax
			}
		default:
			out = append(out, c)
		}
		kept = len(out)
	}
	return string(out[:kept]), "", nil
}
