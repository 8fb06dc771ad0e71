package actions

import (
	"github.com/parley/parley/projections/public"
)

// SQL is what analysts see of this feature.
var SQL = public.Views{
	{
		Name: "approvals", Description: "What people were asked",
		From: "approval_rows",
		Columns: []public.Column{
			public.Text("id", "id"),
			public.Text("agent_id", "agent"),
			public.Text("call_id", "nullif(call, '')"),
			public.Text("status", "status").Is("pending, approved, rejected, expired, withdrawn or consumed"),
			public.Text("tool", public.State("action.tool")).Is("Null for a question"),
			public.Text("action", public.State("action.action")),
			public.Text("action_hash", public.State("action_hash")).Private(),
			public.Boolean("edited", public.State("original_action_hash")+" IS NOT NULL"),
			public.Document("approver_groups", "state", "approver_groups"),
			public.Text("decided_by", public.State("decided_by")),
			public.Text("decided_by_name", `(SELECT `+public.Datum("name")+` FROM event_rows e
			WHERE e.type = 'parley.key.issued.v1' AND 'key:' || (`+public.Attribute("subject")+`) = `+public.State("decided_by")+`)`).Is("The name of that key"),
			public.Written("requested_at", public.State("requested_at")),
			public.Written("expires_at", public.State("expires_at")),
			public.Written("decided_at", public.State("decided_at")),
			public.Written("consumed_at", public.State("consumed_at")),
			public.Text("question", public.State("question")).Private(),
			public.Text("comment", public.State("comment")).Private(),
			public.Text("resource", public.State("action.resource")).Private(),
			public.Document("parameters", "state", "action.parameters").Private(),
			public.Document("details", "state", "details").Private(),
			public.Document("over_budget", "state", "over_budget").Private().Is("The budgets that it would go over, and by how much"),
		},
	},
	{
		Name: "actions", Description: "Each guarded use of a tool that changes something, and how it ended",
		From: "action_rows WHERE mutates",
		Columns: []public.Column{
			public.Text("id", "id").Is("Also the id of its decision"),
			public.Text("agent_id", "agent"),
			public.Text("call_id", "nullif(call, '')"),
			public.Text("status", shownStatus("unixepoch('subsec') * 1e6")).
				Is("waiting, allowed, begun, succeeded, failed, in_doubt, unreported, denied, rejected, expired or withdrawn"),
			public.Text("tool", public.State("action.tool")),
			public.Text("action", public.State("action.action")),
			public.Text("action_hash", public.State("action_hash")).Private(),
			public.Text("trust", public.State("trust")),
			public.Text("approval_id", public.State("approval_id")),
			public.Boolean("idempotent", public.State("idempotent")+" IS NOT NULL"),
			public.Integer("tries", public.State("try")),
			public.Text("idempotency_key", public.State("idempotency_key")),
			public.Integer("times_done", "coalesce("+public.State("times")+", 0)").Is("Over 1 only if a person was wrong to say that a try had not happened"),
			public.Text("resolved_by", public.State("history[#-1].resolution.by")).Is("Who said whether its last try happened"),
			public.Instant("decided_at", "decided"),
			public.Written("begun_at", public.State("history[#-1].begun_at")).Is("Of its last try"),
			public.Written("ended_at", public.State("history[#-1].ended_at")).Is("Of its last try"),
			public.Text("resource", public.State("action.resource")).Private(),
			public.Text("once", public.State("once")).Private(),
			public.Document("parameters", "state", "action.parameters").Private().Is("As they ran, after any edit"),
			public.Document("result", "state", "result").Private(),
			public.Document("error", "state", "error").Private(),
		},
	},
}
