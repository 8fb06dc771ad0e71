package tabular

import (
	"bufio"
	"errors"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/parquet-go/parquet-go"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/handlers/query"
)

const (
	rowGroupBytes = 32 << 20
	// exactDouble is the largest whole number up to which a double holds them all.
	exactDouble = 1 << 53
)

// seen is what a column has held. SQLite types values, and Parquet columns.
type seen struct{ text, time, real, integer, wide bool }

// timeOf reads a time as the views write it, and as SQLite's datetime() does.
func timeOf(cell codec.Raw) (at time.Time, isTime bool) {
	const toMilliseconds = time.DateTime + ".000"
	text := Text(cell)
	at, err := time.Parse(time.DateTime, text)
	return at, err == nil && (text == at.Format(toMilliseconds) || text == at.Format(time.DateTime))
}

func (s *seen) note(cell codec.Raw) {
	switch whole, err := strconv.ParseInt(string(cell), 10, 64); {
	case err == nil:
		s.integer = true
		s.wide = s.wide || whole > exactDouble || whole < -exactDouble
	case cell.Kind() == '0':
		s.real = true
	case cell.Kind() == '"':
		_, isTime := timeOf(cell)
		s.time, s.text = s.time || isTime, s.text || !isTime
	}
}

// node is the narrowest type that loses nothing.
func (s seen) node() parquet.Node {
	switch {
	case s.time && !s.text && !s.real && !s.integer:
		return parquet.Timestamp(parquet.Millisecond)
	case s.text, s.time, s.real && s.wide, !s.real && !s.integer:
		return parquet.String()
	case s.real:
		return parquet.Leaf(parquet.DoubleType)
	default:
		return parquet.Int(64)
	}
}

// parquetWriter keeps the rows in a file until it knows the types of their columns.
type parquetWriter struct {
	out   io.Writer
	spool *os.File
	rows  *bufio.Writer
	names []string
	seen  []seen
}

// Parquet writes a Parquet file. spool is an empty file for its own use.
func Parquet(out io.Writer, spool *os.File) Writer {
	return &parquetWriter{out: out, spool: spool, rows: bufio.NewWriter(spool)}
}

func (w *parquetWriter) Columns(names []string) error {
	w.seen = make([]seen, len(names))
	for _, name := range names {
		// Parquet needs each name to be distinct, and SQL does not.
		distinct := name
		for n := 2; distinct == "" || slices.Contains(w.names, distinct); n++ {
			distinct = name + "_" + strconv.Itoa(n)
		}
		w.names = append(w.names, distinct)
	}
	return nil
}

func (w *parquetWriter) Row(row codec.Raw) error {
	cells, err := Cells(row)
	if err != nil {
		return err
	}
	for i, cell := range cells {
		w.seen[i].note(cell)
	}
	_, err = w.rows.Write(row)
	return err
}

// inOrder is a group whose columns keep the query's order, and not that of their names.
type inOrder struct {
	parquet.Group
	names []string
}

func (g inOrder) Fields() []parquet.Field {
	return slices.SortedFunc(slices.Values(g.Group.Fields()), func(a, b parquet.Field) int {
		return slices.Index(g.names, a.Name()) - slices.Index(g.names, b.Name())
	})
}

func (w *parquetWriter) Close(query.Ending) error {
	if err := w.rows.Flush(); err != nil {
		return err
	}
	group := parquet.Group{}
	kinds := make([]parquet.Kind, len(w.names))
	for i, name := range w.names {
		node := w.seen[i].node()
		group[name] = parquet.Optional(node)
		kinds[i] = node.Type().Kind()
	}
	file := parquet.NewGenericWriter[any](w.out, parquet.NewSchema("result", inOrder{group, w.names}), parquet.Compression(&parquet.Snappy))
	if err := w.copyRows(file, kinds); err != nil {
		return err
	}
	return file.Close()
}

// copyRows ends a row group every rowGroupBytes, since the library holds a whole group in memory.
func (w *parquetWriter) copyRows(file *parquet.GenericWriter[any], kinds []parquet.Kind) error {
	in := jsontext.NewDecoder(io.NewSectionReader(w.spool, 0, math.MaxInt64))
	buffered := 0
	for {
		row, err := in.ReadValue()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		cells, err := Cells(row)
		if err != nil {
			return err
		}
		values := make(parquet.Row, len(cells))
		for i, cell := range cells {
			values[i] = valueOf(cell, kinds[i], i)
		}
		if _, err := file.WriteRows([]parquet.Row{values}); err != nil {
			return err
		}
		buffered += len(row)
		if buffered >= rowGroupBytes {
			if err := file.Flush(); err != nil {
				return err
			}
			buffered = 0
		}
	}
}

func valueOf(cell codec.Raw, kind parquet.Kind, column int) parquet.Value {
	var value parquet.Value
	// The kind was chosen so that these parse. An infinity parses as one, with an error.
	switch {
	case cell.Kind() == 'n':
		return parquet.NullValue().Level(0, 0, column)
	case kind == parquet.Int64 && cell.Kind() == '"':
		at, _ := timeOf(cell)
		value = parquet.Int64Value(at.UnixMilli())
	case kind == parquet.Int64:
		whole, _ := strconv.ParseInt(string(cell), 10, 64)
		value = parquet.Int64Value(whole)
	case kind == parquet.Double:
		number, _ := strconv.ParseFloat(string(cell), 64)
		value = parquet.DoubleValue(number)
	default:
		value = parquet.ByteArrayValue([]byte(Text(cell)))
	}
	return value.Level(0, 1, column)
}
