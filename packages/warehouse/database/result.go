package database

import (
	"encoding/json"
)

// Result is the first rows of a query, as many as its limits allow.
type Result struct {
	QueryID   string              `json:"query_id"`
	Columns   []Column            `json:"columns"`
	Rows      [][]json.RawMessage `json:"rows"`
	RowCount  int                 `json:"row_count"`
	Truncated bool                `json:"truncated"`
	// TruncatedBy is rows or bytes.
	TruncatedBy string `json:"truncated_by,omitzero"`
}

// Column has the database's own name for its type.
type Column struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// Collector builds a result within the limits of a query.
type Collector struct {
	query  Query
	result Result
	bytes  int
}

// Collect begins a result.
func (q Query) Collect(queryID string, columns []Column) *Collector {
	c := &Collector{query: q, result: Result{QueryID: queryID, Columns: columns, Rows: [][]json.RawMessage{}}}
	for _, column := range columns {
		c.bytes += len(`{"name":,"type":},`) + len(Text(column.Name)) + len(Text(column.Type))
	}
	return c
}

// Add reports false, and leaves the row out, once the result is full.
func (c *Collector) Add(row []json.RawMessage) bool {
	if c.result.Truncated {
		return false
	}
	if c.result.RowCount == c.query.MaxRows {
		c.truncate("rows")
		return false
	}
	c.bytes += len("[],")
	for _, value := range row {
		c.bytes += len(value) + len(",")
	}
	if c.bytes > c.query.MaxBytes {
		c.truncate("bytes")
		return false
	}
	c.result.Rows = append(c.result.Rows, row)
	c.result.RowCount++
	return true
}

// Overflow says that the next row is too large even to be read.
func (c *Collector) Overflow() { c.truncate("bytes") }

func (c *Collector) truncate(limit string) {
	if !c.result.Truncated {
		c.result.Truncated = true
		c.result.TruncatedBy = limit
	}
}

// Result is an error if there are rows and none fits, since an empty result would read as "there are none".
func (c *Collector) Result() (Result, error) {
	if c.result.Truncated && c.result.RowCount == 0 {
		return Result{}, Errorf(TooLarge, "the first row is over the limit of %d bytes; select fewer columns, or a part of the large value", c.query.MaxBytes)
	}
	return c.result, nil
}
