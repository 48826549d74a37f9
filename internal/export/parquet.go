package export

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"

	"krum"
	"krum/internal/cell"
	"krum/internal/rows"
)

const (
	// A row group stays in memory, compressed, until it is whole. It ends at
	// this many rows, or this much text.
	groupRows = 1 << 19
	groupText = 8 << 20
	// batchRows is how many values are handed to a column at once.
	batchRows = 1 << 10
)

// Parquet writes a zstd-compressed file. It reads the rows twice: first to find
// each column's type, since the schema comes before them.
func Parquet(ctx context.Context, w io.Writer, stream *krum.Stream) error {
	names := stream.Columns()
	types, err := columnTypes(ctx, stream, names)
	if err != nil {
		return err
	}
	file := &parquetFile{names: names, types: types, batch: make([]parquet.Value, 0, batchRows)}
	file.out = parquet.NewGenericWriter[any](w, schemaOf(names, types), parquet.Compression(&parquet.Zstd), parquet.PageBufferSize(64<<10))
	for part, err := range stream.Parts() {
		if err == nil {
			err = file.write(part)
		}
		if err != nil {
			return err
		}
	}
	return file.out.Close()
}

func columnTypes(ctx context.Context, stream *krum.Stream, names []string) ([]columnType, error) {
	found := make([]contents, len(names))
	for _, s := range stream.Series {
		found[0] |= stepContents(s)
		found[1] |= valueContents(s)
		for i := 2; i < len(names)-1; i++ {
			found[i] |= cellContents(s.Params.Value(names[i]))
		}
	}
	for part, err := range stream.Parts() {
		if err = errors.Join(err, ctx.Err()); err != nil {
			return nil, err
		}
		found[0] |= stepContents(part)
		found[1] |= valueContents(part)
	}
	types := make([]columnType, len(names))
	for i, c := range found {
		types[i] = c.columnType()
	}
	return types, nil
}

var leaves = map[columnType]parquet.Node{
	textColumn:  parquet.String(),
	bytesColumn: parquet.Leaf(parquet.ByteArrayType),
	boolColumn:  parquet.Leaf(parquet.BooleanType),
	intColumn:   parquet.Int(64),
	uintColumn:  parquet.Uint(64),
	floatColumn: parquet.Leaf(parquet.DoubleType),
}

func schemaOf(names []string, types []columnType) *parquet.Schema {
	group := parquet.Group{}
	for i, name := range names {
		node := leaves[types[i]]
		switch {
		case i == 0 && types[i] == intColumn:
			node = parquet.Encoded(node, &parquet.DeltaBinaryPacked)
		case i >= 2 && types[i] == boolColumn:
			node = parquet.Optional(node)
		case i >= 2:
			node = parquet.Optional(parquet.Encoded(node, &parquet.RLEDictionary))
		}
		group[name] = node
	}
	return parquet.NewSchema("krum", orderedGroup{group, names})
}

// An orderedGroup keeps its columns in order, where a Group sorts them by name.
type orderedGroup struct {
	parquet.Group
	names []string
}

func (g orderedGroup) Fields() []parquet.Field {
	return slices.SortedFunc(slices.Values(g.Group.Fields()), func(a, b parquet.Field) int {
		return slices.Index(g.names, a.Name()) - slices.Index(g.names, b.Name())
	})
}

type parquetFile struct {
	out        *parquet.GenericWriter[any]
	names      []string
	types      []columnType
	batch      []parquet.Value
	rows, text int // in the current row group
}

func (f *parquetFile) write(part krum.Series) error {
	cells, err := f.cellsOf(part)
	if err != nil {
		return err
	}
	for start := 0; start < part.Len(); start += batchRows {
		end := min(start+batchRows, part.Len())
		for column, writer := range f.out.ColumnWriters() {
			f.batch = f.batch[:0]
			for i := start; i < end; i++ {
				f.batch = append(f.batch, cells[column](i))
			}
			if _, err := writer.WriteRowValues(f.batch); err != nil {
				return err
			}
		}
		for i := start; i < end && part.Type() == rows.String; i++ {
			f.text += len(part.Text(i))
		}
		if f.rows += end - start; f.rows >= groupRows || f.text >= groupText {
			if err := f.out.Flush(); err != nil {
				return err
			}
			f.rows, f.text = 0, 0
		}
	}
	return nil
}

// A cellAt gives one column's value in a row.
type cellAt func(row int) parquet.Value

func (f *parquetFile) cellsOf(part krum.Series) (cells []cellAt, err error) {
	cells = make([]cellAt, len(f.names))
	if f.types[0] == intColumn {
		cells[0], err = convert(0, parquet.Int64Value, krum.Steps[int64], part)
	} else {
		cells[0], err = convert(0, parquet.DoubleValue, krum.Steps[float64], part)
	}
	if err != nil {
		return nil, err
	}
	for column := 2; column < len(cells); column++ {
		v := part.Params.Value(f.names[column])
		if column == len(cells)-1 {
			v = part.Key
		}
		value := parquet.NullValue().Level(0, 0, column)
		if v != nil {
			value = paramValue(v, f.types[column]).Level(0, 1, column)
		}
		cells[column] = func(int) parquet.Value { return value }
	}
	switch f.types[1] {
	case floatColumn:
		cells[1], err = convert(1, parquet.DoubleValue, krum.Values[float64], part)
	case intColumn:
		cells[1], err = convert(1, parquet.Int64Value, krum.Values[int64], part)
	case uintColumn:
		cells[1], err = convert(1, uintValue, krum.Values[uint64], part)
	case boolColumn:
		cells[1], err = convert(1, parquet.BooleanValue, krum.Values[bool], part)
	default:
		cells[1], err = convert(1, textValue, krum.Values[string], part)
	}
	return cells, err
}

func convert[T any](column int, value func(T) parquet.Value, read func(krum.Series) ([]T, error), part krum.Series) (cellAt, error) {
	values, err := read(part)
	return func(i int) parquet.Value { return value(values[i]).Level(0, 0, column) }, err
}

func uintValue(n uint64) parquet.Value { return parquet.Int64Value(int64(n)) }
func textValue(s string) parquet.Value { return parquet.ByteArrayValue([]byte(s)) }

func paramValue(v any, t columnType) parquet.Value {
	switch t {
	case textColumn:
		return textValue(cell.Text(v))
	case floatColumn:
		return parquet.DoubleValue(cell.Float(v))
	}
	return parquet.ValueOf(v)
}
