package public

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/ncruces/go-sqlite3"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/projections/engine"
)

// Query is one statement of SQL from outside.
type Query struct {
	SQL string
	// Payloads lets it read the columns that hold them.
	Payloads bool
	MaxRows  int
}

// Sink takes the result of a query as it comes.
type Sink interface {
	Columns(names []string) error
	// Row takes a JSON array, which is good only until it returns.
	Row(values codec.Raw) error
}

// The limits that can cut a result short.
const (
	ByRows = "rows"
	ByTime = "time"
	BySize = "size"
)

// ErrSinkFull is what a Sink returns when it has room for no more.
var ErrSinkFull = errors.New("the result has no more room")

// Query runs one on the views in a file, and says which limit cut it short, if any did.
// It has a connection of its own, which the writer never waits for.
func (all Views) Query(ctx context.Context, file engine.File, q Query, sink Sink) (truncatedBy string, err error) {
	s, err := openSandbox(ctx, file, all, q.Payloads)
	if err != nil {
		return "", fmt.Errorf("open the views: %w", err)
	}
	defer s.Close() //nolint:errcheck // It is only read.
	defer func() {
		// The library panics when SQLite runs out of memory.
		if panicked := recover(); panicked != nil {
			if !strings.Contains(fmt.Sprint(panicked), "out of memory") {
				panic(panicked)
			}
			err = s.explain(sqlite3.NOMEM, q.SQL)
		}
	}()
	statement, err := s.only(q.SQL)
	if err != nil {
		return "", err
	}
	defer statement.Close() //nolint:errcheck // It is only read.
	names := make([]string, statement.ColumnCount())
	for i := range names {
		names[i] = strings.ToValidUTF8(statement.ColumnName(i), "\ufffd")
	}
	if err := sink.Columns(names); err != nil {
		return "", err
	}
	var row []byte
	count := 0
	for ; ctx.Err() == nil && statement.Step(); count++ {
		if count == q.MaxRows {
			return ByRows, nil
		}
		if row, err = appendRow(row[:0], statement); err == nil {
			err = sink.Row(row)
		}
		if errors.Is(err, ErrSinkFull) {
			return BySize, nil
		} else if err != nil {
			return "", err
		}
	}
	if count > 0 && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return ByTime, nil
	}
	if ctx.Err() != nil {
		return "", s.explain(ctx.Err(), q.SQL)
	}
	return "", s.explain(statement.Err(), q.SQL)
}

// only prepares the one statement that the text must hold.
func (s *sandbox) only(text string) (*sqlite3.Stmt, error) {
	if strings.ContainsRune(text, 0) {
		return nil, fault.InvalidQuery.At("sql", "must not contain a NUL")
	}
	// The views call this function, and the authorizer cannot tell them from the query. SQL has no way to spell a name in parts.
	if strings.Contains(strings.ToLower(text), engine.BodyFunction) {
		return nil, fault.InvalidQuery.At("sql", "must not mention %s, which is the server's own", engine.BodyFunction)
	}
	text, err := asItLooks(text)
	if err != nil {
		return nil, err
	}
	statement, rest, err := s.Prepare(text)
	switch {
	case err != nil:
		return nil, s.explain(err, text)
	case statement == nil:
		return nil, fault.InvalidQuery.At("sql", "holds no statement")
	case !statement.ReadOnly():
		// VACUUM asks the authorizer only once it runs.
		err = fault.InvalidQuery.At("sql", "only a SELECT can run here")
	}
	second, _, secondErr := s.Prepare(rest)
	_ = second.Close() // It has not run.
	if err == nil && (second != nil || secondErr != nil) {
		err = fault.InvalidQuery.At("sql", "holds more than one statement")
	}
	if err != nil {
		return nil, errors.Join(err, statement.Close())
	}
	return statement, nil
}

func appendRow(row []byte, statement *sqlite3.Stmt) ([]byte, error) {
	row = append(row, '[')
	for i := range statement.ColumnCount() {
		if i > 0 {
			row = append(row, ',')
		}
		switch statement.ColumnType(i) {
		case sqlite3.INTEGER:
			row = strconv.AppendInt(row, statement.ColumnInt64(i), 10)
		case sqlite3.FLOAT:
			row = appendReal(row, statement.ColumnFloat(i))
		case sqlite3.TEXT:
			// What is not UTF-8 becomes U+FFFD, which is all that the error says.
			row, _ = jsontext.AppendQuote(row, statement.ColumnRawText(i))
		case sqlite3.BLOB:
			row = append(hex.AppendEncode(append(row, '"'), statement.ColumnRawBlob(i)), '"')
		default:
			row = append(row, "null"...)
		}
		if len(row) > maxValueBytes {
			return nil, fault.LimitReached.At("sql", "a row is over %d MiB", maxValueBytes>>20)
		}
	}
	return append(row, ']'), nil
}

// appendReal always has a point or an exponent, so that a reader can tell it from an integer.
func appendReal(row []byte, value float64) []byte {
	if math.IsInf(value, 0) {
		return fmt.Appendf(row, "%ge999", math.Copysign(9, value))
	}
	literal := jsontext.Float(value).String()
	if !strings.ContainsAny(literal, ".e") {
		literal += ".0"
	}
	return append(row, literal...)
}

var (
	unknownName = regexp.MustCompile(`no such (table|column): (?:\w+\.)*"?(\w*)`)
	word        = regexp.MustCompile(`\w+`)
)

// explain turns SQLite's error into one that says what would work.
func (s *sandbox) explain(err error, text string) error {
	switch {
	case err == nil, errors.Is(err, context.Canceled):
		return err
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, sqlite3.INTERRUPT):
		return fault.LimitReached.At("sql", "the query ran out of time (--query-timeout) before it had a row")
	case errors.Is(err, sqlite3.NOMEM):
		return fault.LimitReached.At("sql", "the query needs over %d MiB of memory; sort or group fewer or smaller rows", queryMemory>>20)
	case errors.Is(err, sqlite3.TOOBIG):
		return fault.LimitReached.At("sql", "a value is over %d MiB", maxValueBytes>>20)
	case s.refusal != "":
		return fault.InvalidQuery.At("sql", "%s", s.refusal)
	case !errors.Is(err, sqlite3.ERROR) && !errors.Is(err, sqlite3.MISMATCH) && !errors.Is(err, sqlite3.RANGE):
		return err
	}
	// SQLite quotes values, which can be any bytes.
	message := strings.ToValidUTF8(err.Error(), "\ufffd")
	message = fmt.Sprintf("%.500s", strings.TrimPrefix(strings.TrimPrefix(message, "sqlite3: "), "SQL logic error: "))
	switch unknown := unknownName.FindStringSubmatch(message); {
	case strings.HasPrefix(message, "cannot modify "):
		return fault.InvalidQuery.At("sql", "only a SELECT can run: %s", message)
	case unknown == nil:
		return fault.InvalidQuery.At("sql", "%s", message)
	case unknown[1] == "table" && strings.Contains(unknown[0], "."):
		return fault.InvalidQuery.At("sql", "%s; name a view without a schema before it", message)
	case unknown[1] == "table":
		return fault.InvalidQuery.At("sql", "no such table: %s; %s", unknown[2], s.views.list())
	default:
		return fault.InvalidQuery.At("sql", "%s%s", message, s.columnsIn(text, unknown[2]))
	}
}

// columnsIn lists the columns of each view that the text mentions.
func (s *sandbox) columnsIn(text, wanted string) string {
	var hint strings.Builder
	wanted = strings.ToLower(wanted)
	words := word.FindAllString(strings.ToLower(text), -1)
	for _, v := range s.views {
		if !slices.Contains(words, v.Name) {
			continue
		}
		if slices.Contains(v.Readable(true), wanted) && !slices.Contains(v.Readable(s.payloads), wanted) {
			fmt.Fprintf(&hint, "; %s.%s holds payloads, which take the role auditor", v.Name, wanted)
		}
		fmt.Fprintf(&hint, "; %s has %s", v.Name, strings.Join(v.Readable(s.payloads), ", "))
	}
	return hint.String()
}
