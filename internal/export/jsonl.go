// Package export writes a metric as JSON Lines or Parquet, in constant memory.
// The columns are those of krum.Table.WriteCSV.
package export

import (
	"bufio"
	"encoding/json"
	"io"
	"math"
	"strconv"

	"krum"
	"krum/internal/rows"
	"krum/internal/setting"
)

// JSONLines writes one object for each row.
func JSONLines(w io.Writer, stream *krum.Stream) error {
	out := bufio.NewWriterSize(w, 64<<10)
	names := setting.Names(setting.OfSeries(stream.Series))
	for part, err := range stream.Parts() {
		if err != nil {
			return err
		}
		var tail []byte
		for _, name := range names {
			tail = append(AppendJSON(append(tail, ','), name), ':')
			tail = AppendJSON(tail, part.Params.Value(name))
		}
		tail = append(AppendJSON(append(tail, `,"job_key":`...), part.Key), "}\n"...)
		steps, fractional := krum.Steps[int64](part)
		var b []byte
		for i := range part.Len() {
			if b = append(b[:0], `{"step":`...); fractional != nil {
				b = appendFloat(b, part.Step(i))
			} else {
				b = strconv.AppendInt(b, steps[i], 10)
			}
			b = append(AppendValue(append(b, `,"value":`...), part, i), tail...)
			if _, err := out.Write(b); err != nil {
				return err
			}
		}
	}
	return out.Flush()
}

// AppendValue appends the value of row i as JSON.
func AppendValue(b []byte, s krum.Series, i int) []byte {
	switch s.Type() {
	case rows.Float:
		return appendFloat(b, s.Float(i))
	case rows.String:
		return AppendJSON(b, s.Text(i))
	}
	return append(b, s.Text(i)...)
}

// AppendJSON appends a parameter's value as JSON.
func AppendJSON(b []byte, v any) []byte {
	if f, ok := v.(float64); ok {
		return appendFloat(b, f)
	}
	data, _ := json.Marshal(v) // it is nil, a bool, an integer or a string
	return append(b, data...)
}

// appendFloat writes what JSON has no word for so that the column stays numeric:
// NaN as null, and an infinity as a number that overflows to it.
func appendFloat(b []byte, f float64) []byte {
	switch {
	case math.IsNaN(f):
		return append(b, "null"...)
	case math.IsInf(f, 1):
		return append(b, "1e999"...)
	case math.IsInf(f, -1):
		return append(b, "-1e999"...)
	}
	return rows.AppendDecimal(b, f)
}
