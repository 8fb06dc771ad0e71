package calls

import (
	"github.com/parley/parley/projections/public"
)

// SQL is what analysts see of this feature.
var SQL = public.Views{
	{
		Name: "calls", Description: "Calls of functions",
		From: "call_rows c LEFT JOIN event_rows e ON e.seq = c.seq LEFT JOIN event_rows o ON o.seq = c.outcome " +
			"LEFT JOIN event_rows x ON x.seq = coalesce(c.exposed, c.seq)",
		Columns: []public.Column{
			public.Text("id", "c.id"),
			public.Text("root_id", "substr(c.id, 1, instr(c.id || '.', '.') - 1)"),
			public.Text("parent_id", "nullif(c.parent, '')"),
			public.Text("caller", "c.caller").Is("agent:<id>, key:<id> or trigger:<id>"),
			public.Text("agent_id", "c.agent"),
			public.Text("function", "c.function"),
			public.Text("capability", "c.capability"),
			public.Text("status", "c.status").Is("queued, running, waiting, succeeded, failed, cancelled or timed_out"),
			public.Text("waiting_for", "nullif(c.reason, '')").Is("Why it is waiting: restored, diverged, in_doubt, question or approval"),
			public.Text("queued_for", "nullif(c.queued_for, '')").Is("Why it is not on offer: delay, sleep or limit"),
			public.Instant("retry_at", "iif(c.phase = 'queued', c.step, NULL)").Is("When it is next offered"),
			public.Text("retry_of", public.Datum("retry_of")),
			public.Text("replay_of", public.Datum("replay_of")),
			public.Integer("attempts", "c.attempt"),
			public.Text("trust", "CAST(parley_body(x.body) AS TEXT) ->> '$.data.trust'").Is("That of its input, lowered by whatever it was then handed"),
			public.Text("session", public.Datum("session")).Private(),
			public.Instant("created_at", "c.created"),
			public.Instant("ended_at", "c.ended"),
			public.Real("duration_ms", "(c.ended - c.created) / 1e3"),
			public.Text("error_code", "CAST(parley_body(o.body) AS TEXT) ->> '$.data.error.code'"),
			public.Text("trust_lowered_by", "CAST(parley_body(x.body) AS TEXT) ->> '$.data.trust_lowered_by'").Private(),
			public.Document("input", public.EventJSON, "data.input").Private(),
			public.Document("result", "CAST(parley_body(o.body) AS TEXT)", "data.result").Private(),
			public.Document("error", "CAST(parley_body(o.body) AS TEXT)", "data.error").Private(),
		},
	},
}
