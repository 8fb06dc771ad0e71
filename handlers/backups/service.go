// Package backups takes backups of a running log, and holds the work that was open in one until a person releases it.
package backups

import (
	"context"
	"sync/atomic"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/backup"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/domain/trigger"
	"github.com/parley/parley/handlers/command"
	view "github.com/parley/parley/projections/backups"
)

// Source is a log that can hand over all its events as they were at one moment.
type Source interface {
	Snapshot(ctx context.Context, each func(event.Record) error) error
}

// Holder is a feature whose work a restore holds.
type Holder interface {
	// ReleaseHeld reports whether the work was held.
	ReleaseHeld(ctx context.Context, by command.Caller, id string) (bool, error)
	CancelHeld(ctx context.Context, by command.Caller, id string) error
}

// HeldWork is the view's type, under a name that an edge may import.
type HeldWork = view.HeldWork

// HeldFilter is the view's type, under a name that an edge may import.
type HeldFilter = view.HeldFilter

// Service is the feature.
type Service struct {
	Node      *command.Node
	View      *view.Reader
	MasterKey access.MasterKey
	// Source is nil for a log that has backups of its own.
	Source Source
	Record *command.Streams[backup.Gap]
	// Gap is that of the last restore. None can happen under a running server.
	Gap backup.Gap

	Calls, Actions Holder
	Deliveries     *command.Streams[trigger.Delivery]
	Messages       *command.Streams[mesh.DelayedMessage]

	running atomic.Int32
}
