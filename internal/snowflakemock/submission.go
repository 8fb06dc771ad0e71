package snowflakemock

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const maxTimeout = 604_800

var bindingTypes = []string{"FIXED", "REAL", "DECFLOAT", "TEXT", "BINARY", "BOOLEAN", "DATE", "TIME", "TIMESTAMP_TZ", "TIMESTAMP_LTZ", "TIMESTAMP_NTZ"}

// literal matches what a semicolon or a question mark means nothing in.
var literal = regexp.MustCompile(`'(?:[^'\\]|\\.)*'|"[^"]*"|--.*`)

type submission struct {
	Statement                         string
	Timeout                           int
	Database, Schema, Warehouse, Role string
	Bindings                          map[string]struct{ Type, Value string }
	Parameters                        parameters
}

// parameters are those of a session that the API lets a request set, as far as the mock has a use for them.
type parameters struct {
	StatementCount string `json:"multi_statement_count"`
	MaxRows        int    `json:"rows_per_resultset"`
	QueryTag       string `json:"query_tag"`
	Timezone       string `json:"timezone"`
	Date           string `json:"date_output_format"`
	Time           string `json:"time_output_format"`
	TimestampNTZ   string `json:"timestamp_ntz_output_format"`
	TimestampLTZ   string `json:"timestamp_ltz_output_format"`
	TimestampTZ    string `json:"timestamp_tz_output_format"`
}

func readSubmission(body io.Reader) (s submission, _ error) {
	in := json.NewDecoder(body)
	in.DisallowUnknownFields()
	if err := in.Decode(&s); err != nil {
		return s, err
	}
	if s.Statement == "" || s.Timeout < 0 || s.Timeout > maxTimeout {
		return s, errors.New("the statement or its timeout is not valid")
	}
	// These are case-sensitive.
	if s.Role != "READER" || s.Database != "SHOP" || s.Schema != "PUBLIC" || s.Warehouse != "SMALL" {
		return s, fmt.Errorf("the role %s, the schema %s.%s or the warehouse %s does not exist or is not authorized", s.Role, s.Database, s.Schema, s.Warehouse)
	}
	for i := range len(s.Bindings) {
		if !slices.Contains(bindingTypes, s.Bindings[strconv.Itoa(i+1)].Type) {
			return s, fmt.Errorf("the binding %d has no type that is known", i+1)
		}
	}
	return s, nil
}

func (s submission) params() (values []string) {
	for i := range len(s.Bindings) {
		values = append(values, s.Bindings[strconv.Itoa(i+1)].Value)
	}
	return values
}

// check counts statements and placeholders. The account allows any number of statements, unless the request says otherwise.
func (s submission) check() error {
	bare := strings.TrimRight(literal.ReplaceAllString(s.Statement, ""), "; \n")
	count, wanted := strconv.Itoa(strings.Count(bare, ";")+1), s.Parameters.StatementCount
	if wanted != "" && wanted != "0" && wanted != count {
		return fmt.Errorf("Actual statement count %s did not match the desired statement count %s", count, wanted) //nolint:staticcheck // These are Snowflake's words.
	}
	if strings.Count(bare, "?") > len(s.Bindings) {
		return errors.New("SQL compilation error: Bind variable ? not set")
	}
	return nil
}
