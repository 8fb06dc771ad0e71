package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/parley/parley/packages/warehouse/database"
)

const (
	unknownTable   = "unknown_table"
	schemaTooLarge = "schema_too_large"

	// maxColumns is more than one table can have, and as many as a model is shown.
	maxColumns      = 2000
	maxSchemaTables = 20
)

type describeInput struct {
	Table string `json:"table" jsonschema:"its name as in SQL, with or without its schema"`
}

type searchInput struct {
	Query string `json:"query" jsonschema:"text to look for, in any letter case"`
	limits
}

func (w *warehouse) describeTable(ctx context.Context, in describeInput) (answer, error) {
	statement, err := w.db.Describe(in.Table)
	if err != nil {
		return answer{}, err
	}
	a, err := w.allColumns(ctx, statement)
	if err == nil && a.RowCount == 0 {
		return a, database.Errorf(unknownTable, "there is no table %q that the role %s can read", in.Table, w.db.Info().Role)
	}
	return a, err
}

func (w *warehouse) searchColumns(ctx context.Context, in searchInput) (answer, error) {
	q, err := w.queryOf(queryInput{Statement: w.db.Search(in.Query), limits: in.limits})
	if err != nil {
		return answer{}, err
	}
	return w.fetch(ctx, q)
}

func (w *warehouse) allColumns(ctx context.Context, statement database.Statement) (answer, error) {
	q, err := w.queryOf(queryInput{Statement: statement})
	if err != nil {
		return answer{}, err
	}
	q.MaxRows = maxColumns
	return w.fetch(ctx, q)
}

// schemaText lists for a model the columns of some tables, or of all if none is named.
func (w *warehouse) schemaText(ctx context.Context, tables []string) (string, error) {
	if len(tables) > maxSchemaTables {
		return "", database.Errorf(invalidInput, "tables can name %d at most", maxSchemaTables)
	}
	var lists []answer
	for _, table := range tables {
		columns, err := w.describeTable(ctx, describeInput{Table: table})
		if err != nil {
			return "", err
		}
		lists = append(lists, columns)
	}
	if len(tables) == 0 {
		columns, err := w.allColumns(ctx, w.db.Search(""))
		if err != nil {
			return "", err
		}
		lists = append(lists, columns)
	}
	var text strings.Builder
	for _, list := range lists {
		writeColumns(&text, list.Result)
		// With a part of the schema, a model would pick the nearest table and be sure of it.
		if list.Truncated || text.Len() > maxPromptBytes {
			return "", database.Errorf(schemaTooLarge, "there are too many columns to show a model; name the few that matter in tables")
		}
	}
	return text.String(), nil
}

func writeColumns(text *strings.Builder, columns database.Result) {
	var lastTable string
	for _, row := range columns.Rows {
		if table := database.String(row[0]) + "." + database.String(row[1]); table != lastTable {
			fmt.Fprintln(text, table)
			lastTable = table
		}
		fmt.Fprintf(text, "  %s %s", database.String(row[2]), database.String(row[3]))
		if comment := database.String(row[5]); comment != "" {
			fmt.Fprintf(text, " -- %q", comment)
		}
		fmt.Fprintln(text)
	}
}
