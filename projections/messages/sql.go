package messages

import (
	"github.com/parley/parley/projections/public"
)

// SQL is what analysts see of this feature.
var SQL = public.Views{
	delayedSQL,
	{
		Name: "messages", Description: "What was sent to agents",
		From: "event_rows e WHERE e.stream GLOB '*.messages-*'",
		Columns: []public.Column{
			public.Text("id", "e.id"),
			public.Text("cursor", public.Cursor),
			public.Text("sender", "e.actor").Is("agent:<id>, key:<id> or trigger:<id>"),
			public.Text("pattern", "substr(e.address, 1, instr(e.address || '.', '.') - 1)").Is("unicast, multicast or broadcast"),
			public.Text("target", "nullif(substr(e.address, instr(e.address || '.', '.') + 1), '')").Is("The agent or the capability"),
			public.Text("type", "e.type"),
			public.Text("correlation_id", public.Attribute("correlationid")),
			public.Text("cause", public.Attribute("parleycause")).WithheldBy("cause"),
			public.Instant("sent_at", "e.recorded"),
			public.Instant("expires_at", "e.expires"),
			public.Integer("size", "e.size").Is("Bytes, as stored"),
			public.Document("payload", public.EventJSON, "data").Private().Is("Null if it is binary"),
		},
	},
}
