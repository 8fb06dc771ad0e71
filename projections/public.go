package projections

import (
	"fmt"
	"strings"
)

// PublicView is one that SQL from outside may read. Its name and its columns are public API.
type PublicView struct {
	Name        string         `json:"name"`
	Description string         `json:"description"`
	Columns     []PublicColumn `json:"columns"`
	from        string
}

// PublicColumn is a column of a PublicView.
type PublicColumn struct {
	Name        string `json:"name"`
	Type        string `json:"type" enum:"text,integer,real,boolean,time,json"`
	Description string `json:"description,omitzero"`
	Payload     bool   `json:"payload,omitzero" doc:"Analysts do not have it."`
	expression  string
}

const (
	eventJSON = `CAST(e.body AS TEXT)`
	cursor    = `e.stream || '@' || e.revision`
	// timeFormat is that of SQLite's own datetime(), so that the two compare as text.
	timeFormat = `'%Y-%m-%d %H:%M:%f'`
	// holdsSecret names the events that have a secret, if only in encrypted form.
	holdsSecret = `e.type IN ('parley.agent.secret_set.v1', 'parley.trigger.secret_set.v1', 'parley.call.webhook_set.v1', 'parley.channel.set.v1')`
)

func attribute(path string) string { return eventJSON + ` ->> '$.` + path + `'` }
func datum(path string) string     { return attribute("data." + path) }
func state(path string) string     { return `state ->> '$.` + path + `'` }

func text(name, expression string) PublicColumn {
	return PublicColumn{Name: name, Type: "text", expression: expression}
}
func integer(name, expression string) PublicColumn {
	return PublicColumn{Name: name, Type: "integer", expression: expression}
}
func boolean(name, expression string) PublicColumn {
	return PublicColumn{Name: name, Type: "boolean", expression: expression}
}

func document(name, source, path string) PublicColumn {
	return PublicColumn{Name: name, Type: "json", expression: source + ` -> '$.` + path + `'`}
}

// instant is a time that is held in microseconds, and written one that is held as RFC 3339.
func instant(name, micros string) PublicColumn { return written(name, micros+` / 1e6, 'unixepoch'`) }

func written(name, expression string) PublicColumn {
	return PublicColumn{Name: name, Type: "time", expression: `strftime(` + timeFormat + `, ` + expression + `)`}
}

func (c PublicColumn) is(description string) PublicColumn {
	c.Description = description
	return c
}

func (c PublicColumn) private() PublicColumn {
	c.Payload = true
	return c
}

// publicView has no rows of its own. Its SQL views are in the file, so that a replay can be read with any SQLite.
var publicView = view{name: "public", version: 1, schema: publicSchema(), fold: func(*transaction, *row) error { return nil }}

func publicSchema() string {
	var schema strings.Builder
	for _, v := range PublicViews {
		columns := make([]string, len(v.Columns))
		for i, c := range v.Columns {
			columns[i] = c.expression + ` AS "` + c.Name + `"`
		}
		fmt.Fprintf(&schema, "CREATE VIEW %s AS SELECT\n\t%s\nFROM %s;\n", v.Name, strings.Join(columns, ",\n\t"), v.from)
	}
	return schema.String()
}

// Readable names the columns that a reader has.
func (v PublicView) Readable(payloads bool) (names []string) {
	for _, c := range v.Columns {
		if payloads || !c.Payload {
			names = append(names, c.Name)
		}
	}
	return names
}
