package history

import (
	"github.com/parley/parley/projections/public"
)

// SQL is what analysts see of this feature.
var SQL = public.Views{
	{
		Name: "events", Description: "All of history",
		From: "event_rows e",
		Columns: []public.Column{
			public.Integer("position", "e.leaf").Is("Its index in the audit tree; null for a heartbeat"),
			public.Text("cursor", public.Cursor).WithheldBy("stream").Is(withheld),
			public.Text("id", "e.id"),
			public.Text("type", "e.type"),
			public.Text("source", public.Attribute("source")),
			public.Text("subject", public.Attribute("subject")).WithheldBy("stream").Is(withheld),
			public.Text("actor", "e.actor").Is("Its authid"),
			public.Text("stream", "e.stream").WithheldBy("stream").Is(withheld),
			public.Integer("revision", "e.revision"),
			public.Text("address", "e.address"),
			public.Text("correlation_id", public.Attribute("correlationid")),
			public.Text("cause", public.Attribute("parleycause")).WithheldBy("cause").Is("The cursor of the event that led to it"),
			public.Instant("recorded_at", "e.recorded"),
			public.Integer("size", "e.size").Is("Bytes, as stored"),
			public.Boolean("erased", "e.erased").Is("Its payload was erased, and placeholders stand in its place"),
			public.Document("data", withoutSecrets, "data").Private().Is("Null if it is binary, or holds an encrypted secret"),
		},
	},
}

const withheld = "For an analyst, null in the events of memory, of its sessions and of a once"

// withoutSecrets is the event e, less whatever it has in encrypted form.
const withoutSecrets = `CASE WHEN ` + holdsSecret + ` THEN NULL
	WHEN e.type = 'parley.agent.registered.v1' THEN json_remove(` + public.EventJSON + `, '$.data.whole_endpoint')
	WHEN e.type = 'parley.server.set.v1' THEN json_remove(` + public.EventJSON + `, '$.data.connection')
	WHEN e.type = 'parley.action.decided.v1' THEN json_remove(` + public.EventJSON + `, '$.data.whole_parameters')
	ELSE ` + public.EventJSON + ` END`

// holdsSecret names the events that have a secret, if only in encrypted form.
const holdsSecret = `e.type IN ('parley.agent.secret_set.v1', 'parley.trigger.secret_set.v1', 'parley.call.webhook_set.v1', 'parley.channel.set.v1',
	'parley.secret.set.v1', 'parley.server.grant_set.v1', 'parley.agent.signing_key_set.v1', 'parley.master_key.rotated.v1')`
