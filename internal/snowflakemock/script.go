package snowflakemock

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Answer is what a statement gives.
type Answer struct {
	// Columns are each a name, a space and a type.
	Columns []string
	// Rows have strings, nils, and a time.Time for a date or a timestamp_ntz.
	Rows [][]any
	// PartitionRows is 1,000 by default.
	PartitionRows int
	// Polls is how many requests for its status find it still running.
	Polls    int
	TimesOut bool
	Error    string
	// Command says that it is no query, and so cannot be a subquery.
	Command bool
	// Bytes and Tables are in its plan.
	Bytes  int64
	Tables []string
}

type script struct {
	text   string
	answer func(params []string) Answer
}

// On answers the statements that have some text in them. The latest script that fits is used, and a statement with none is a syntax error.
func (m *Mock) On(text string, answer Answer) {
	m.OnParams(text, func([]string) Answer { return answer })
}

// OnParams is On for an answer that depends on the statement's bindings.
func (m *Mock) OnParams(text string, answer func(params []string) Answer) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.scripts = append(m.scripts, script{text, answer})
}

// Session sets what CURRENT_ROLE and CURRENT_SECONDARY_ROLES give.
func (m *Mock) Session(role, secondaryRoles string) {
	m.On("CURRENT_SECONDARY_ROLES()", Answer{Columns: []string{"PRIMARY_ROLE text", "SECONDARY_ROLES text"}, Rows: [][]any{{role, secondaryRoles}}})
}

// Grants sets what SHOW GRANTS TO gives for a role. Each is a privilege, with underscores for its spaces, a kind of object and a name.
func (m *Mock) Grants(role string, grants ...string) {
	answer := Answer{Command: true, Columns: []string{"created_on timestamp_ltz", "privilege text", "granted_on text", "name text"}}
	for _, grant := range grants {
		parts := strings.SplitN(grant, " ", 3)
		answer.Rows = append(answer.Rows, []any{nil, strings.ReplaceAll(parts[0], "_", " "), parts[1], parts[2]})
	}
	m.On("SHOW GRANTS TO "+role, answer)
}

func (m *Mock) answer(s submission) Answer {
	if err := s.check(); err != nil {
		return Answer{Error: err.Error()}
	}
	syntaxError := Answer{Error: "SQL compilation error:\nsyntax error line 1"}
	answer := syntaxError
	for _, script := range m.scripts {
		if strings.Contains(s.Statement, script.text) {
			answer = script.answer(s.params())
		}
	}
	explained, isExplain := strings.CutPrefix(s.Statement, "EXPLAIN USING JSON ")
	if !isExplain || strings.HasPrefix(answer.Error, "SQL compilation error") {
		return answer
	}
	if answer.Command && strings.HasPrefix(explained, "SELECT * FROM (") {
		return syntaxError
	}
	plan, _ := json.Marshal(object{ // Plain values always encode.
		"GlobalStats": object{"partitionsTotal": 1, "partitionsAssigned": 1, "bytesAssigned": answer.Bytes},
		"Operations":  [][]object{{{"id": 0, "operation": "Result"}, {"id": 1, "operation": "TableScan", "objects": answer.Tables}}},
	})
	return Answer{Columns: []string{"content text"}, Rows: [][]any{{string(plan)}}}
}

// partitions has at least one, which may be empty.
func (e *execution) partitions() [][][]any {
	rows := [][]any{}
	for _, row := range e.Rows[:min(len(e.Rows), cmp.Or(e.parameters.MaxRows, len(e.Rows)))] {
		row = slices.Clone(row)
		for i, value := range row {
			if moment, isTime := value.(time.Time); isTime {
				row[i] = e.formatTime(moment, strings.HasSuffix(e.Columns[i], " date"))
			}
		}
		rows = append(rows, row)
	}
	if len(rows) == 0 {
		return [][][]any{rows}
	}
	return slices.Collect(slices.Chunk(rows, cmp.Or(e.PartitionRows, 1000)))
}

// formatTime gives days or seconds since 1970, unless the request has a format.
func (e *execution) formatTime(moment time.Time, isDate bool) string {
	layout := strings.NewReplacer("YYYY", "2006", "MM", "01", "DD", "02", `"T"`, "T", "HH24", "15", "MI", "04", "SS", "05", "FF9", "000000000")
	if isDate {
		return cmp.Or(moment.Format(layout.Replace(e.parameters.Date)), fmt.Sprint(moment.Unix()/86_400))
	}
	return cmp.Or(moment.Format(layout.Replace(e.parameters.TimestampNTZ)), fmt.Sprintf("%d.%09d", moment.Unix(), moment.Nanosecond()))
}

func (e *execution) metadata(partitions [][][]any) object {
	var columns, sizes []object
	for _, column := range e.Columns {
		name, columnType, _ := strings.Cut(column, " ")
		columns = append(columns, object{"name": name, "type": columnType, "nullable": true})
	}
	rows := 0
	for _, partition := range partitions {
		rows += len(partition)
		sizes = append(sizes, object{"rowCount": len(partition), "uncompressedSize": len(fmt.Sprint(partition))})
	}
	return object{"format": "jsonv2", "numRows": rows, "rowType": columns, "partitionInfo": sizes}
}
