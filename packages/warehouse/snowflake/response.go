package snowflake

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/parley/parley/packages/warehouse/database"
)

// response is a statement's status, its failure, or a partition of its result.
type response struct {
	Code, Message, Handle string
	Meta                  struct {
		RowCount   int               `json:"numRows"`
		Columns    []database.Column `json:"rowType"`
		Partitions []struct{}        `json:"partitionInfo"`
	}
	Rows [][]*string

	running bool
	// cut says that the response goes on beyond what was read of it.
	cut bool
}

// readResponse reads up to limit bytes, row by row, so that the first rows of a larger partition can still be used.
func readResponse(body io.Reader, limit int64) (r response, err error) {
	limited := &io.LimitedReader{R: body, N: limit}
	err = r.decode(json.NewDecoder(limited))
	if err != nil && limited.N == 0 {
		r.cut = true
		return r, nil
	}
	return r, err
}

func (r *response) decode(in *json.Decoder) error {
	if err := expect(in, '{'); err != nil {
		return err
	}
	for in.More() {
		name, err := in.Token()
		if err != nil {
			return err
		}
		switch name {
		case "code":
			err = in.Decode(&r.Code)
		case "message":
			err = in.Decode(&r.Message)
		case "statementHandle":
			err = in.Decode(&r.Handle)
		case "resultSetMetaData":
			err = in.Decode(&r.Meta)
		case "data":
			err = r.decodeRows(in)
		default:
			err = in.Decode(new(json.RawMessage))
		}
		if err != nil {
			return err
		}
	}
	return expect(in, '}')
}

func (r *response) decodeRows(in *json.Decoder) error {
	if err := expect(in, '['); err != nil {
		return err
	}
	for in.More() {
		var row []*string
		if err := in.Decode(&row); err != nil {
			return err
		}
		r.Rows = append(r.Rows, row)
	}
	return expect(in, ']')
}

func expect(in *json.Decoder, delimiter json.Delim) error {
	token, err := in.Token()
	if err != nil {
		return err
	}
	if token != delimiter {
		return fmt.Errorf("%s is missing", delimiter)
	}
	return nil
}
