// Package packages installs agents, and keeps them running. The control stream says what should run, and each node sees to its own processes.
package packages

import (
	"context"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/domain/packaging"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
	view "github.com/parley/parley/projections/packages"
)

// Host is the machine that this node runs packages on.
type Host interface {
	// Catalogue lists the packages that come with Parley, in order of name.
	Catalogue() ([]packaging.Manifest, error)
	// Inspect reads a source, and runs nothing of it.
	Inspect(ctx context.Context, source packaging.Source) (packaging.Contents, error)
	// Open returns the place of one install. written is called whenever its log has grown.
	Open(install string, written func()) Workspace
	// Remove removes the place of one install, and KeepOnly those of all others.
	Remove(install string) error
	KeepOnly(installs map[string]bool) error
}

// Workspace has the builds, the data and the log of one install.
type Workspace interface {
	// Build fetches and builds a release, unless that is done.
	Build(ctx context.Context, release packaging.Release) error
	// Start runs a release that is built. The secrets are variables too, and are struck from the log.
	Start(release packaging.Release, env, secrets map[string]string) (Process, error)
	// KeepOnly removes the builds of all other releases.
	KeepOnly(release string) error
	// Note adds a line of Parley's own to the log.
	Note(format string, args ...any)
	// ReadLog returns up to limit lines from an offset on, or the last ones if that is negative, and the offset that follows them.
	ReadLog(from int64, limit int) (lines []LogLine, next int64, err error)
	Close()
}

// Process is a running release.
type Process interface {
	PID() int
	// Wait says how it ended. When ctx ends it is asked to end, and has that long.
	Wait(ctx context.Context, grace time.Duration) (how string)
}

// Heartbeats knows which of an agent's tokens have been heard from.
type Heartbeats interface {
	command.View
	Beats(ctx context.Context, agent string, since time.Time) ([]mesh.Beat, error)
}

// Service is the feature.
type Service struct {
	Node       *command.Node
	Directory  *directory.Directory
	View       *view.Reader
	Processes  *command.Streams[command.Stateless]
	Hosts      *command.Streams[command.Stateless]
	MasterKey  access.MasterKey
	Heartbeats Heartbeats
	Host       Host
	AllowExec  bool
	// NodeID outlasts a restart, unlike the node's name.
	NodeID string
	// URL is where this node's processes reach it.
	URL func() string
	// Silence is how long an agent may go without a heartbeat.
	Silence time.Duration

	runners runners
	// lastSweep and watchingSince belong to Run.
	lastSweep, watchingSince time.Time
}

const noExec = "Parley builds and starts packages only if it was itself started with --allow-exec"

// needExec refuses all but an admin, and everybody on a node that runs no commands.
func (s *Service) needExec(by command.Caller) error {
	if err := by.Need(access.Administer); err != nil {
		return err
	}
	if !s.AllowExec {
		return fault.Forbidden.New(noExec)
	}
	return nil
}

// isOwn takes every node for this one if there can be no other, as after a move from a shared log.
func (s *Service) isOwn(node string) bool { return node == s.NodeID || s.Node.IsAlone() }
