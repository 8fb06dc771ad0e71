package packages

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
	"github.com/parley/parley/handlers/paging"
	"github.com/parley/parley/internal/signal"
)

// Who writes to a log.
const (
	FromParley  = "parley"
	FromBuild   = "build"
	FromProcess = "process"
)

// LogLine is one line of a package's log.
type LogLine struct {
	Time time.Time `json:"time"`
	From string    `json:"from" enum:"parley,build,process"`
	Text string    `json:"text"`
}

// LogPage is some of the log that one node keeps of a package.
type LogPage struct {
	Node   string    `json:"node"`
	Items  []LogLine `json:"items"`
	Cursor string    `json:"cursor" doc:"Give it as after to get what follows."`
}

func logTopic(name string) signal.Topic { return signal.Topic("package-log:" + name) }

// Logs returns the lines after a cursor, or without one the last lines. It waits that long for any.
func (s *Service) Logs(ctx context.Context, by command.Caller, name string, want paging.Request, wait time.Duration) (LogPage, error) {
	return directory.LongPoll(ctx, s.Directory, by.Principal, logTopic(name), wait, func(reader access.Principal) (LogPage, bool, error) {
		state, err := s.Directory.Inspect(ctx, command.As(reader))
		if err != nil {
			return LogPage{}, false, err
		}
		p, err := state.Packages.Known(name)
		if err != nil {
			return LogPage{}, false, err
		}
		from, err := s.logOffset(want.After, p.Install)
		if err != nil {
			return LogPage{}, false, err
		}
		workspace := s.Host.Open(p.Install, nil)
		defer workspace.Close()
		lines, next, err := workspace.ReadLog(from, want.Limit)
		cursor := strings.Join([]string{strconv.FormatInt(next, 10), p.Install, s.NodeID}, ":")
		return LogPage{Node: s.NodeID, Items: lines, Cursor: cursor}, len(lines) > 0, err
	})
}

// logOffset reads a cursor. One from an earlier package of that name stands for the start of this one's log.
func (s *Service) logOffset(cursor, install string) (int64, error) {
	switch cursor {
	case "":
		return -1, nil
	case paging.FromStart:
		return 0, nil
	}
	parts := strings.SplitN(cursor, ":", 3)
	offset, err := strconv.ParseInt(parts[0], 10, 64)
	switch {
	case err != nil || offset < 0 || len(parts) != 3:
		return 0, fault.InvalidCursor.At("after", "must be start, or the cursor of an earlier answer")
	case parts[2] != s.NodeID:
		return 0, fault.InvalidCursor.At("after", "is from the node %.100q, and this is %s; each node keeps its own logs, so ask one directly", parts[2], s.NodeID)
	case parts[1] != install:
		return 0, nil
	default:
		return offset, nil
	}
}
