package cell

import (
	"fmt"
	"slices"
	"strings"
)

// A condition is a parameter's name, an operator and a value: F>=6.
type condition struct {
	name, op, text string
	value          any
}

var operators = []string{"!=", "<=", ">=", "==", "=", "<", ">"}

// Where returns the jobs that meet every condition. Several conditions with "="
// on one name are alternatives. names lists the parameters, and get returns one
// of a job's, or nil.
//
// It is an error to name a parameter that is not there, or to compare with "="
// or "!=" to a value that no job has: that is a slip more often than not.
func Where[Job any](jobs []Job, conditions, names []string, get func(job Job, name string) any) ([]Job, error) {
	var required [][]condition
	for _, text := range conditions {
		c, err := parseCondition(text, names)
		if err != nil {
			return nil, err
		}
		values := make([]any, len(jobs))
		for i, job := range jobs {
			values[i] = get(job, c.name)
		}
		if err := c.check(values); err != nil {
			return nil, fmt.Errorf("condition %q: %w", text, err)
		}
		i := slices.IndexFunc(required, func(r []condition) bool { return c.op == "=" && r[0].op == "=" && r[0].name == c.name })
		if i < 0 {
			i, required = len(required), append(required, nil)
		}
		required[i] = append(required[i], c)
	}
	return slices.DeleteFunc(slices.Clone(jobs), func(job Job) bool {
		return slices.ContainsFunc(required, func(alternatives []condition) bool {
			return !slices.ContainsFunc(alternatives, func(c condition) bool { return c.holds(get(job, c.name)) })
		})
	}), nil
}

// Unknown is the error for a name that is not among a table's parameters.
func Unknown(name string, names []string) error {
	return fmt.Errorf("unknown parameter %q: there are %s", name, List(names))
}

// parseCondition goes by the names that exist, since a name may hold an operator.
func parseCondition(text string, names []string) (condition, error) {
	var c condition
	for _, name := range names {
		rest, named := strings.CutPrefix(text, name)
		rest = strings.TrimLeft(rest, " ")
		i := slices.IndexFunc(operators, func(op string) bool { return strings.HasPrefix(rest, op) })
		if named && i >= 0 && len(name) >= len(c.name) {
			c = condition{name: name, op: strings.Replace(operators[i], "==", "=", 1), text: rest[len(operators[i]):]}
		}
	}
	if c.op != "" {
		c.value = Parse(strings.TrimSpace(c.text))
		return c, nil
	}
	if i := strings.IndexAny(text, "!<>="); i >= 0 && !slices.Contains(names, text[:i]) {
		return c, Unknown(strings.TrimSpace(text[:i]), names)
	}
	return c, fmt.Errorf("condition %q: want a name, one of = != < <= > >=, and a value, as in Seed=1", text)
}

func (c condition) check(values []any) error {
	ordered := c.op != "=" && c.op != "!="
	switch {
	case ordered && !IsNumber(c.value):
		return fmt.Errorf("%s needs a number", c.op)
	case ordered && slices.ContainsFunc(values, IsNumber), !ordered && slices.ContainsFunc(values, c.equals):
		return nil
	}
	slices.SortFunc(values, Compare)
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = Text(v)
	}
	return fmt.Errorf("no job has such a value: there are %s", List(slices.Compact(texts)))
}

// equals lets a type's name stand for any value of it: Krum for Krum{F: 6}.
func (c condition) equals(v any) bool {
	if IsNumber(v) && IsNumber(c.value) {
		return Compare(v, c.value) == 0
	}
	text, trimmed := Text(v), strings.TrimSpace(c.text)
	return text == c.text || text == trimmed || trimmed != "" && strings.HasPrefix(text, trimmed+"{")
}

func (c condition) holds(v any) bool {
	if c.op == "=" || c.op == "!=" {
		return c.equals(v) == (c.op == "=")
	}
	order := Compare(v, c.value)
	return IsNumber(v) && (order < 0 && c.op[0] == '<' || order > 0 && c.op[0] == '>' || order == 0 && len(c.op) == 2)
}
