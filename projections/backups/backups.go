// Package backups lists the backups and the restores of a mesh, and the work that a restore has held.
package backups

import (
	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/backup"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/projections/engine"
)

// Status is what has become of work that was held.
type Status string

// The statuses.
const (
	StatusHeld      Status = "held"
	StatusReleased  Status = "released"
	StatusCancelled Status = "cancelled"
	StatusHappened  Status = "happened"
)

// Views are this feature's.
var Views = []engine.View{{
	Name:    "backups",
	Version: 1,
	Schema: `
CREATE TABLE backup_rows (
	id       TEXT PRIMARY KEY,
	actor    TEXT NOT NULL,
	begun    INTEGER NOT NULL,
	sent     INTEGER,
	events   INTEGER,
	checksum TEXT
) STRICT, WITHOUT ROWID;

CREATE TABLE restore_rows (seq INTEGER PRIMARY KEY, backup TEXT NOT NULL, backup_at INTEGER NOT NULL, restored INTEGER NOT NULL) STRICT;

CREATE TABLE held_rows (
	seq        INTEGER PRIMARY KEY,
	id         TEXT NOT NULL,
	kind       TEXT NOT NULL,
	backup_at  INTEGER NOT NULL,
	status     TEXT NOT NULL,
	decided_by TEXT,
	decided    INTEGER,
	UNIQUE (id, kind)
) STRICT;
CREATE INDEX held_by_status ON held_rows (status);`,
	Fold: engine.EachRow(fold),
}}

func fold(tx *engine.Tx, r *engine.Row) error {
	switch fact := r.Fact.(type) {
	case backup.Begun:
		return tx.Exec(`INSERT INTO backup_rows (id, actor, begun) VALUES (?, ?, ?)`, fact.BackupID, string(r.Actor), r.Recorded.UnixMicro())
	case backup.Sent:
		return tx.Exec(`UPDATE backup_rows SET sent = ?, events = ?, checksum = ? WHERE id = ?`, r.Recorded.UnixMicro(), fact.Events, fact.Checksum, fact.BackupID)
	case backup.Restored:
		return tx.Exec(`INSERT INTO restore_rows VALUES (?, ?, ?, ?)`, r.Seq, fact.BackupID, fact.BackupAt.UnixMicro(), r.Recorded.UnixMicro())
	case backup.Held:
		if fact.Kind == backup.Question {
			return nil
		}
		return tx.Exec(`REPLACE INTO held_rows VALUES (?, ?, ?, ?, 'held', NULL, NULL)`, r.Seq, fact.ID, string(fact.Kind), fact.BackupAt.UnixMicro())
	case backup.Released:
		return settle(tx, r, fact.Kind, StatusReleased)
	case backup.Cancelled:
		return settle(tx, r, fact.Kind, StatusCancelled)
	case call.Cancelled:
		return settle(tx, r, backup.Call, StatusCancelled)
	case mesh.MessageCancelled:
		return settle(tx, r, backup.Message, StatusCancelled)
	case action.Withdrawn, approval.Rejected:
		return settle(tx, r, backup.Action, StatusCancelled)
	case action.Succeeded:
		return settle(tx, r, backup.Action, StatusHappened)
	case action.Resolved:
		if fact.Happened {
			return settle(tx, r, backup.Action, StatusHappened)
		}
	}
	return nil
}

// settle leaves work that was released as it is. What becomes of it afterwards has nothing to do with the restore.
func settle(tx *engine.Tx, r *engine.Row, kind backup.Kind, status Status) error {
	return tx.Exec(`UPDATE held_rows SET status = ?, decided_by = ?, decided = ? WHERE id = ? AND kind = ? AND status IN ('held', 'cancelled')`,
		string(status), string(r.Actor), r.Recorded.UnixMicro(), r.Subject, string(kind))
}
