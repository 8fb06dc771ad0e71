package budgets

import (
	"github.com/parley/parley/projections/public"
)

// SQL is what analysts see of this feature. Amounts are text, since SQLite would round them.
var SQL = public.Views{
	{
		Name: "usage", Description: "Each request to a model, and the tokens that it used",
		From: "exchange_rows",
		Columns: []public.Column{
			public.Text("id", "id"),
			public.Text("agent_id", "agent"),
			public.Text("call_id", "call"),
			public.Text("root_id", "tree").Is("The first root of the call's tree, which its retries share"),
			public.Integer("attempt", "attempt"),
			public.Text("model", "model"),
			public.Text("status", "iif(reported IS NULL, 'unreported', 'reported')").Is("reported or unreported"),
			public.Integer("reserved_tokens", "reserved"),
			public.Integer("input_tokens", "input"),
			public.Integer("output_tokens", "output"),
			public.Integer("tokens", countedTokens).Is("Input and output, or until they are reported what was reserved"),
			public.Instant("begun_at", "begun"),
			public.Instant("reported_at", "reported"),
		},
	},
	{
		Name: "budgets", Description: "The named budgets in force",
		From: "budget_rows",
		Columns: []public.Column{
			public.Text("name", "name"),
			public.Text("agent_id", public.State("agent")).Is("Null if all agents share it"),
			public.Text("per", public.State("per")).Is("hour, day, week, month or tree"),
			public.Text("unit", "unit"),
			public.Text("allowed", public.State("limit")).Is("The limit"),
			public.Text("tool", public.State("sum.tool")).Is("Null for a budget of tokens"),
			public.Text("action", public.State("sum.action")),
			public.Text("parameter", public.State("sum.parameter")),
			public.Document("approver_groups", "state", "approver_groups"),
		},
	},
	{
		Name: "budget_accounts", Description: "What was spent of a budget in one period or one tree",
		From: "account_rows",
		Columns: []public.Column{
			public.Text("id", "id"),
			public.Text("budget", public.State("budget")).Is("Null for the budget that a caller gave a tree"),
			public.Text("root_id", public.State("root_id")),
			public.Written("begins_at", public.State("from")),
			public.Written("ends_at", public.State("until")),
			public.Text("unit", public.State("unit")),
			public.Text("allowed", public.State("limit")).Is("The limit, as of the last charge"),
			public.Text("granted", "coalesce("+public.State("granted")+", '0')").Is("The tokens that people have added to it"),
			public.Text("spent", public.State("spent")).Private(),
		},
	},
	{
		Name: "budget_charges", Description: "What each action and exchange was charged",
		From: "charge_rows",
		Columns: []public.Column{
			public.Text("account_id", "account"),
			public.Text("kind", "kind").Is("action or exchange"),
			public.Text("spender_id", "spender").Is("The id of the action or the exchange"),
			public.Instant("charged_at", "charged"),
			public.Text("charged", "amount").Private(),
			public.Text("counted", "coalesce(final, amount)").Private().Is("0 after a refund, and an exchange's usage once that is reported"),
		},
	},
}
