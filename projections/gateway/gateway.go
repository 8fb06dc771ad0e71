// Package gateway shows analysts the MCP servers and their tools. The gateway itself goes by the control stream.
package gateway

import (
	"database/sql"

	"github.com/parley/parley/domain/gateway"
	"github.com/parley/parley/internal/signal"
	"github.com/parley/parley/projections/engine"
	"github.com/parley/parley/projections/public"
)

// Changes has news when a server is set, removed or changed.
const Changes signal.Topic = "servers"

// Views are this feature's.
var Views = []engine.View{{
	Name:    "servers",
	Version: 2,
	Schema:  `CREATE TABLE server_rows (name TEXT PRIMARY KEY, state TEXT NOT NULL) STRICT`,
	Fold:    engine.EachRow(foldServer),
}}

func foldServer(tx *engine.Tx, r *engine.Row) error {
	switch fact := r.Fact.(type) {
	case gateway.ServerRemoved:
		tx.Wake(Changes)
		return tx.Exec(`DELETE FROM server_rows WHERE name = ?`, fact.Name)
	case gateway.ServerSet, gateway.QuarantineSet, gateway.ToolsSeen, gateway.Pinned, gateway.Unpinned:
		tx.Wake(Changes)
		var server gateway.Server
		err := tx.Each(`SELECT state FROM server_rows WHERE name = ?`, []any{r.Subject}, func(rows *sql.Rows) error {
			return rows.Scan(engine.JSON(&server))
		})
		if err != nil {
			return err
		}
		return tx.Exec(`REPLACE INTO server_rows VALUES (?, ?)`, r.Subject, engine.JSON(server.Evolve(r.Event)))
	default:
		return nil
	}
}

// SQL is what analysts see of this feature.
var SQL = public.Views{
	{
		Name: "servers", Description: "The MCP servers behind the gateway",
		From: "server_rows",
		Columns: []public.Column{
			public.Text("name", "name"),
			public.Text("url", public.State("setup.url")).Is("Only its origin"),
			public.Document("command", "state", "setup.command").Private(),
			public.Document("agents", "state", "setup.agents"),
			public.Document("capabilities", "state", "setup.capabilities"),
			public.Text("trust", public.State("setup.trust")),
			public.Boolean("quarantined", public.State("quarantined")),
		},
	},
	{
		Name: "server_tools", Description: "The tools of those servers",
		From: "server_rows s, json_each(s.state, '$.tools') t",
		Columns: []public.Column{
			public.Text("server", "s.name"),
			public.Text("name", "t.value ->> 'name'"),
			public.Text("status", "t.value ->> 'status'").Is("new, pinned or changed"),
			public.Boolean("gone", "coalesce(t.value ->> 'gone', 0)").Is("The server no longer lists it"),
			public.Text("digest", "t.value ->> 'digest'"),
			public.Document("definition", "t.value", "definition").Private(),
		},
	},
}
