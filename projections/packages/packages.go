// Package packages keeps the processes of packages, and shows both to analysts. What is installed is read from the control stream.
package packages

import (
	"context"
	"database/sql"
	"errors"

	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/domain/packaging"
	"github.com/parley/parley/domain/secret"
	"github.com/parley/parley/internal/signal"
	"github.com/parley/parley/projections/engine"
	"github.com/parley/parley/projections/public"
)

// Changes has news whenever a process may have to be started, stopped or replaced.
const Changes signal.Topic = "packages"

// Views are this feature's. A process is current while it is up, and after that for as long as it is to be restarted.
var Views = []engine.View{{
	Name:    "packages",
	Version: 1,
	Schema: `
CREATE TABLE package_rows (name TEXT PRIMARY KEY, state TEXT NOT NULL) STRICT;

CREATE TABLE process_rows (
	seq        INTEGER PRIMARY KEY,
	id         TEXT NOT NULL UNIQUE,
	package    TEXT NOT NULL,
	node       TEXT NOT NULL,
	is_up      INTEGER NOT NULL,
	is_current INTEGER NOT NULL,
	state      TEXT NOT NULL
) STRICT;
CREATE INDEX current_processes ON process_rows (package) WHERE is_current;`,
	Fold: engine.EachRow(fold),
}}

func fold(tx *engine.Tx, r *engine.Row) error {
	switch fact := r.Fact.(type) {
	case secret.Set, secret.Removed, mesh.TokenRevoked, mesh.Revoked, control.MasterKeyAdopted:
		tx.Wake(Changes)
		return nil
	case packaging.Deployed:
		tx.Wake(Changes)
		return errors.Join(forgetRestarts(tx, fact.Name), foldPackage(tx, r))
	case packaging.Requested, packaging.Failed, packaging.Enabled, packaging.Disabled:
		tx.Wake(Changes)
		return foldPackage(tx, r)
	case packaging.Uninstalled:
		tx.Wake(Changes)
		return errors.Join(forgetRestarts(tx, fact.Name), tx.Exec(`DELETE FROM package_rows WHERE name = ?`, fact.Name))
	case packaging.Started:
		return addProcess(tx, r, packaging.Process{Launch: fact.Launch, PID: fact.PID, StartedAt: fact.At})
	case packaging.NotStarted:
		return addProcess(tx, r, packaging.Process{Launch: fact.Launch, EndedAt: r.Recorded, Ending: fact.Ending})
	case packaging.Exited:
		return endProcess(tx, r, fact)
	default:
		return nil
	}
}

func foldPackage(tx *engine.Tx, r *engine.Row) error {
	var p packaging.Package
	if _, err := tx.One(`SELECT state FROM package_rows WHERE name = ?`, []any{r.Subject}, engine.JSON(&p)); err != nil {
		return err
	}
	if p = p.Evolve(r.Event); p.NeverInstalled() {
		return tx.Exec(`DELETE FROM package_rows WHERE name = ?`, r.Subject)
	}
	return tx.Exec(`REPLACE INTO package_rows VALUES (?, ?)`, r.Subject, engine.JSON(p))
}

func forgetRestarts(tx *engine.Tx, name string) error {
	return tx.Exec(`UPDATE process_rows SET is_current = 0 WHERE package = ? AND is_current AND NOT is_up`, name)
}

func addProcess(tx *engine.Tx, r *engine.Row, p packaging.Process) error {
	// The trial of another release takes the place of no restart.
	err := tx.Exec(`UPDATE process_rows SET is_current = 0 WHERE package = ? AND is_current AND node = ? AND NOT is_up AND state ->> '$.release_id' = ?`,
		p.Package, p.Node, p.ReleaseID)
	if err != nil {
		return err
	}
	return tx.Exec(`INSERT INTO process_rows VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO NOTHING`,
		r.Seq, p.ID, p.Package, p.Node, p.IsUp(), p.IsUp() || !p.RestartAt.IsZero(), engine.JSON(p))
}

func endProcess(tx *engine.Tx, r *engine.Row, fact packaging.Exited) error {
	var p packaging.Process
	found, err := tx.One(`SELECT state FROM process_rows WHERE id = ? AND is_up`, []any{fact.ID}, engine.JSON(&p))
	if err != nil || !found {
		return err
	}
	p.EndedAt, p.Ending = r.Recorded, fact.Ending
	return tx.Exec(`UPDATE process_rows SET is_up = 0, is_current = ?, state = ? WHERE id = ?`, !p.RestartAt.IsZero(), engine.JSON(p), p.ID)
}

// SQL is what analysts see of this feature.
var SQL = public.Views{
	{
		Name: "packages", Description: "The installed packages",
		From: "(SELECT * FROM package_rows WHERE state ->> '$.current.id' != '')",
		Columns: []public.Column{
			public.Text("name", "name"),
			public.Text("version", public.State("current.manifest.version")),
			public.Text("source", public.State("current.source")),
			public.Text("ref", public.State("current.ref")),
			public.Text("subfolder", public.State("current.subfolder")),
			public.Text("commit_id", public.State("current.commit")),
			public.Text("digest", public.State("current.digest")),
			public.Document("capabilities", "state", "current.manifest.capabilities"),
			public.Document("tools", "state", "current.manifest.tools"),
			public.Boolean("enabled", public.State("enabled")).Is("It is meant to be running"),
			public.Text("deployed_by", public.State("deployed_by")),
			public.Written("deployed_at", public.State("deployed_at")),
		},
	},
	{
		Name: "processes", Description: "Each time that a node started a package, or tried to",
		From: "process_rows",
		Columns: []public.Column{
			public.Text("id", "id"),
			public.Text("package", "package"),
			public.Text("version", public.State("version")),
			public.Text("node", "node"),
			public.Integer("pid", public.State("pid")),
			public.Integer("restarts", public.State("restarts")),
			public.Written("started_at", public.State("started_at")),
			public.Written("ended_at", public.State("ended_at")),
			public.Text("reason", public.State("reason")).Is("How it ended"),
		},
	},
}

// Reader answers queries from the view.
type Reader struct{ *engine.Reader }

// Open returns a reader.
func Open(db *engine.DB) *Reader { return &Reader{db.Reader("packages")} }

const maxProcesses = 100_000

// Processes returns a package's current ones, oldest first.
func (v *Reader) Processes(ctx context.Context, name string) ([]packaging.Process, error) {
	return v.processes(ctx, `SELECT state FROM process_rows INDEXED BY current_processes WHERE package = ? AND is_current ORDER BY seq`, name)
}

// AllProcesses returns the current ones of every package.
func (v *Reader) AllProcesses(ctx context.Context) ([]packaging.Process, error) {
	return v.processes(ctx, `SELECT state FROM process_rows INDEXED BY current_processes WHERE is_current ORDER BY package, seq`)
}

func (v *Reader) processes(ctx context.Context, query string, args ...any) ([]packaging.Process, error) {
	found, err := engine.ReadPart(ctx, v.Lookups, maxProcesses, query, args,
		func(rows *sql.Rows, p *packaging.Process) (int, error) { return 0, rows.Scan(engine.JSON(p)) })
	return found.Items, err
}
