package backups

import "github.com/parley/parley/projections/public"

// SQL is what analysts see of this feature.
var SQL = public.Views{
	{
		Name: "backups", Description: "Backups that were asked of the server", From: "backup_rows",
		Columns: []public.Column{
			public.Text("id", "id"),
			public.Text("asked_by", "actor"),
			public.Instant("begun_at", "begun"),
			public.Instant("sent_at", "sent").Is("Null if it broke off, and in a mesh that was restored from it"),
			public.Integer("events", "events"),
			public.Text("checksum", "checksum"),
		},
	},
	{
		Name: "restores", Description: "The times that the log was put back", From: "restore_rows",
		Columns: []public.Column{
			public.Text("backup_id", "nullif(backup, '')"),
			public.Instant("backup_at", "backup_at"),
			public.Instant("restored_at", "restored"),
		},
	},
	{
		Name: "held_work", Description: "What a restore has held, because it may have run after the backup", From: "held_rows",
		Columns: []public.Column{
			public.Text("id", "id"),
			public.Text("kind", "kind").Is("call, action, delivery or message"),
			public.Text("status", "status").Is("held, released, cancelled or happened"),
			public.Instant("backup_at", "backup_at"),
			public.Text("decided_by", "decided_by"),
			public.Instant("decided_at", "decided"),
		},
	},
}
