package jsonscan

import (
	"encoding/json"
	"reflect"
	"testing"
)

func members(data []byte) (map[string]json.RawMessage, error) {
	found := map[string]json.RawMessage{}
	return found, Members(data, func(name, value []byte) error {
		found[string(name)] = value
		return nil
	})
}

const sample = ` { "a\"\\" : [1, {"}": "]\\"}], "é\u00e9":-1e3,"":null, "s": "x\\\"" ,"o":{}} `

func FuzzMembersAgreeWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{sample, `{}`, `{"a":1,"a":2}`, "{\"\xff\":1}", `[]`, `{"a":}`, `{"`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := members(data)
		var want map[string]json.RawMessage
		if json.Unmarshal(data, &want) == nil && want != nil && (err != nil || !reflect.DeepEqual(got, want)) {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	})
}

func TestBrokenObjectsAreErrors(t *testing.T) {
	broken := []string{`[]`, `{"a":1,}`, `{"a" 1}`, `{"a":}`, `{a:1}`, `{"a":1 "b":2}`, `{}{}`}
	for n := range len(sample) - 1 {
		broken = append(broken, sample[:n])
	}
	for _, text := range broken {
		if got, err := members([]byte(text)); err == nil {
			t.Errorf("%s gave %q", text, got)
		}
	}
}
