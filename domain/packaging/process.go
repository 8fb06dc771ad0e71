package packaging

import (
	"slices"
	"time"

	"github.com/parley/parley/domain/event"
)

const (
	// StartingTime is how long a process that has sent no heartbeat counts as starting. Not every program sends any.
	StartingTime = 5 * time.Second
	// restartOverdue is how long after its time a restart is no longer expected, since its node must be gone.
	restartOverdue = time.Minute
)

// ProcessStreams has one stream for each package, with what its processes did on every node.
var ProcessStreams = event.Category{Name: "process", Loading: event.LastEvent, Facts: []event.Fact{Started{}, Exited{}, NotStarted{}}}

// Launch is one try at running a release on a node.
type Launch struct {
	ID        string `json:"id"`
	Package   string `json:"package"`
	Node      string `json:"node"`
	ReleaseID string `json:"release_id"`
	Version   string `json:"version"`
	TokenID   string `json:"token_id,omitzero"`
	Restarts  int    `json:"restarts" doc:"How often this node has had to start it again."`
}

// Ending is how a launch ended.
type Ending struct {
	Reason    string    `json:"reason,omitzero" doc:"Such as: it ended with exit status 1."`
	RestartAt time.Time `json:"restart_at,omitzero" doc:"When it is tried again, if it is."`
}

// Started records a process.
type Started struct {
	Launch
	PID int       `json:"pid"`
	At  time.Time `json:"started_at" doc:"Its first heartbeat may be recorded before this event is."`
}

// Exited records the end of a process.
type Exited struct {
	Launch
	Ending
}

// NotStarted records that a node could not build or start a release.
type NotStarted struct {
	Launch
	Ending
}

func (f Started) Header() event.Envelope {
	return event.Envelope{Type: "parley.process.started.v1", Subject: f.Package}
}

func (f Exited) Header() event.Envelope {
	return event.Envelope{Type: "parley.process.exited.v1", Subject: f.Package}
}

func (f NotStarted) Header() event.Envelope {
	return event.Envelope{Type: "parley.process.not_started.v1", Subject: f.Package}
}

// Process is a launch as it stands.
type Process struct {
	Launch
	PID       int       `json:"pid,omitzero"`
	StartedAt time.Time `json:"started_at,omitzero"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
	Ending
}

// IsUp reports whether its end has yet to be recorded.
func (p Process) IsUp() bool { return p.EndedAt.IsZero() }

// Status is the health of a package, or of one of its processes.
type Status string

// The statuses.
const (
	Installing   Status = "installing"
	NotInstalled Status = "failed"
	Starting     Status = "starting"
	Running      Status = "running"
	Restarting   Status = "restarting"
	Unresponsive Status = "unresponsive"
	Stopping     Status = "stopping"
	Stopped      Status = "stopped"
)

// Pulse is what a process's heartbeats say.
type Pulse struct{ Ever, Lately bool }

// StatusOf judges one of the package's processes. Stopped means that it no longer matters.
func (p Package) StatusOf(process Process, pulse Pulse, now time.Time) Status {
	switch {
	case !process.IsUp():
		isAwaited := process.ReleaseID == p.Current.ID && now.Before(process.RestartAt.Add(restartOverdue))
		if p.Enabled && isAwaited && !process.EndedAt.Before(p.SwitchedAt) {
			return Restarting
		}
		return Stopped
	case !p.Enabled:
		return Stopping
	case pulse.Ever && !pulse.Lately:
		return Unresponsive
	case !pulse.Ever && now.Sub(process.StartedAt) < StartingTime:
		return Starting
	default:
		return Running
	}
}

// Status sums up those of its processes. A package is as well as the best of them, since any one can take its calls.
func (p Package) Status(processes []Status) Status {
	switch {
	case p.NeverInstalled():
		return NotInstalled
	case !p.Current.Exists():
		return Installing
	}
	for _, status := range []Status{Running, Starting, Restarting, Unresponsive, Stopping} {
		if slices.Contains(processes, status) {
			return status
		}
	}
	if p.Enabled {
		return Starting
	}
	return Stopped
}
