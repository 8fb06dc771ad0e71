package erasures

import "github.com/parley/parley/projections/public"

// SQL is what analysts see of this feature.
var SQL = public.Views{
	{
		Name: "erasures", Description: "Each erasure, with who asked and why",
		From: "erasure_rows",
		Columns: []public.Column{
			public.Text("id", "id"),
			public.Text("status", public.State("status")),
			public.Text("selected_by", public.State("by")).Is("containing, call, event, memory, before or list"),
			public.Text("kind", public.State("kind")),
			public.Integer("events", public.State("count")),
			public.Document("left_alone", "state", "left").Is("How many events it had to leave, by cause"),
			public.Text("reason", public.State("reason")).Private(),
			public.Text("requested_by", public.State("requested_by")),
			public.Written("requested_at", public.State("requested_at")),
			public.Written("done_at", public.State("done_at")),
		},
	},
	{
		Name: "legal_holds", Description: "Each legal hold, in force or released",
		From: "legal_hold_rows",
		Columns: []public.Column{
			public.Text("name", "name"),
			public.Text("call_id", public.State("call")),
			public.Text("agent_id", public.State("agent")),
			public.Written("covers_from", public.State("from")),
			public.Written("covers_to", public.State("to")),
			public.Text("reason", public.State("reason")).Private(),
			public.Text("placed_by", public.State("placed_by")),
			public.Written("placed_at", public.State("placed_at")),
			public.Text("released_by", "released_by"),
			public.Instant("released_at", "released"),
			public.Text("release_reason", "release_reason").Private(),
		},
	},
	{
		Name: "retention", Description: "For how long the payloads of each kind of event are kept",
		From: "retention_rows",
		Columns: []public.Column{
			public.Text("kind", "kind"),
			public.Text("age", "age"),
			public.Text("set_by", "actor"),
			public.Instant("set_at", "recorded"),
		},
	},
}
