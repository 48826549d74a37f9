package krum

import (
	"bytes"
	"encoding/json"
	"errors"
	"strconv"
	"sync"

	"krum/internal/jsonscan"
)

// A summarizer reads the fields of many manifests that a listing or a table
// needs, several times faster than decoding them whole. What jobs have in
// common, it decodes once and shares.
type summarizer struct {
	metric *string // the one to describe, if any

	callables decodeOnce[Callable]
	codes     decodeOnce[Code]
	params    decodeOnce[Param]
}

// summary finds an attempt, and returns a manifest with at least its format,
// status, callable, code, parameters, timings and z's metric.
func (z *summarizer) summary(f *Folder) (dir string, m *Manifest, err error) {
	if f.fault == nil && f.status != StatusStaged {
		if data, err := f.store.files.read(f.dir + "/" + manifestFile); err == nil {
			if m, err := z.parse(data); err == nil && m.Format == format && m.Attempt == f.attempt {
				return f.dir, m, nil
			}
		}
	}
	return f.locate() // it has moved, is Python's, or needs its fault explained
}

func (z *summarizer) parse(data []byte) (*Manifest, error) {
	m := new(Manifest)
	return m, jsonscan.Members(data, func(name, value []byte) (err error) {
		var text []byte
		switch string(name) {
		case "format":
			m.Format, err = strconv.Atoi(string(value))
		case "attempt":
			text, err = jsonscan.Unquote(value)
			m.Attempt = string(text)
		case "status":
			text, err = jsonscan.Unquote(value)
			m.Status = Status(text)
		case "callable":
			m.Callable, err = z.callables.get(value, unmarshal)
		case "code":
			m.Code, err = z.codes.get(value, unmarshal)
		case "params":
			err = jsonscan.Members(value, func(name, value []byte) error {
				p, err := z.params.get(value, decodeParam)
				p.Name = string(name)
				m.Params = append(m.Params, p)
				return err
			})
		case "timings":
			err = parseTimings(value, &m.Timings)
		case "metrics":
			if z.metric != nil {
				m.Metrics, err = parseMetric(value, *z.metric)
			}
		}
		return err
	})
}

// scan reads a head several times faster than encoding/json does.
func (h *head) scan(data []byte) error {
	text := func(value []byte, into *string) error {
		unquoted, err := jsonscan.Unquote(value)
		*into = string(unquoted)
		return err
	}
	member := func(object []byte, wanted string, read func(value []byte) error) error {
		return jsonscan.Members(object, func(name, value []byte) error {
			if string(name) != wanted {
				return nil
			}
			return read(value)
		})
	}
	return jsonscan.Members(data, func(name, value []byte) (err error) {
		switch string(name) {
		case "format":
			h.Format, err = strconv.Atoi(string(value))
		case "job_key":
			err = text(value, &h.Key)
		case "attempt":
			err = text(value, &h.Attempt)
		case "question":
			err = text(value, &h.Question)
		case "status":
			err = text(value, (*string)(&h.Status))
		case "timings":
			err = member(value, "finished", h.Timings.Finished.UnmarshalJSON)
		case "files":
			err = member(value, depsFile, func(file []byte) error {
				return errors.Join(
					member(file, "size", func(size []byte) (err error) {
						h.Files.Deps.Size, err = strconv.ParseInt(string(size), 10, 64)
						return err
					}),
					member(file, "blake3", func(digest []byte) error { return text(digest, &h.Files.Deps.BLAKE3) }))
			})
		}
		return err
	})
}

func parseTimings(data []byte, t *Timings) error {
	return jsonscan.Members(data, func(name, value []byte) (err error) {
		switch string(name) {
		case "started":
			err = t.Started.UnmarshalJSON(value)
		case "finished":
			err = t.Finished.UnmarshalJSON(value)
		case "seconds":
			t.Seconds, err = strconv.ParseFloat(string(value), 64)
		}
		return err
	})
}

// parseMetric decodes the entries of a manifest's metrics that may be the named one.
func parseMetric(data []byte, metric string) (m Metrics, err error) {
	few := []byte{'{'}
	err = jsonscan.Members(data, func(name, value []byte) error {
		if string(name) != metric && !bytes.Contains(value, []byte(`"name_base64"`)) {
			return nil
		}
		if len(few) > 1 {
			few = append(few, ',')
		}
		quoted, err := json.Marshal(string(name))
		few = append(append(append(few, quoted...), ':'), value...)
		return err
	})
	err = errors.Join(err, m.UnmarshalJSON(append(few, '}')))
	return m, err
}

func unmarshal[T any](data []byte) (v T, err error) {
	err = json.Unmarshal(data, &v)
	return v, err
}

func decodeParam(data []byte) (Param, error) {
	var compact bytes.Buffer
	if err := json.Compact(&compact, data); err != nil {
		return Param{}, err
	}
	var one Params
	if err := one.add("", compact.Bytes()); err != nil {
		return Param{}, err
	}
	return one[0], nil
}

// decodeOnce remembers what each piece of JSON decodes to.
type decodeOnce[T any] struct {
	mu   sync.Mutex
	seen map[string]T
}

func (d *decodeOnce[T]) get(data []byte, decode func([]byte) (T, error)) (v T, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	v, ok := d.seen[string(data)]
	if ok {
		return v, nil
	}
	if d.seen == nil {
		d.seen = map[string]T{}
	}
	if v, err = decode(data); err == nil {
		d.seen[string(data)] = v
	}
	return v, err
}
