package gateway

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/gateway"
	"github.com/parley/parley/domain/trust"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
	"github.com/parley/parley/handlers/outbound"
	"github.com/parley/parley/handlers/paging"
)

// lookPatience is how long an admin's request waits for a server's tools.
const lookPatience = 20 * time.Second

// freshness says whether a server is asked for its tools, and whether the caller is then shown them.
type freshness int

const (
	asRecorded freshness = iota
	refreshShown
	refreshUnshown
)

// SetServer sets a server up, in place of any of that name, and reads its tools.
func (s *Service) SetServer(ctx context.Context, by command.Caller, name string, setup gateway.ServerSetup) (Server, error) {
	if err := by.Need(access.Administer); err != nil {
		return Server{}, err
	}
	if err := s.EndStrayLogins(ctx, name); err != nil {
		return Server{}, err
	}
	connection, err := codec.Encode(setup.Connection)
	if err != nil {
		return Server{}, err
	}
	request := directory.Blinded(func(blind access.Blinder) any {
		return command.Named("servers.set", name, setup.Terms, blind(string(connection)))
	})
	_, err = s.Directory.Administer(ctx, by, request, func(state control.State, _ time.Time) ([]event.Fact, error) {
		facts, err := state.Servers.Define(name, setup, state.Secrets, s.MasterKey)
		return facts, fault.First(err, s.CheckReach(setup.Connection))
	})
	if err != nil {
		return Server{}, err
	}
	if !setup.Summary {
		return s.Server(ctx, by, name)
	}
	server, err := s.look(ctx, by, name, refreshUnshown)
	server.Tools = []ServerTool{}
	return server, err
}

// CheckReach refuses a connection that this node may not make.
func (s *Service) CheckReach(c gateway.Connection) error {
	switch {
	case len(c.Command) > 0 && !s.AllowExec:
		return fault.Forbidden.At("command", "Parley starts commands only if it was itself started with --allow-exec")
	case c.URL != "":
		return outbound.CheckURL(s.Poster, "url", c.URL)
	default:
		return nil
	}
}

// Server returns one with its tools. For an admin it asks the server for them first.
func (s *Service) Server(ctx context.Context, by command.Caller, name string) (Server, error) {
	if !by.Can(access.Administer) {
		return s.RecordedServer(ctx, by, name)
	}
	return s.look(ctx, by, name, refreshShown)
}

// RecordedServer returns one with its tools as the log has them. That does not count as showing them to the caller.
func (s *Service) RecordedServer(ctx context.Context, by command.Caller, name string) (Server, error) {
	return s.look(ctx, by, name, asRecorded)
}

func (s *Service) look(ctx context.Context, by command.Caller, name string, want freshness) (Server, error) {
	state, err := s.Directory.Inspect(ctx, by)
	if err != nil {
		return Server{}, err
	}
	server, err := state.Servers.Server(name)
	if err != nil {
		return Server{}, err
	}
	var problem string
	switch want {
	case refreshShown:
		problem, err = s.refresh(ctx, command.As(by.Principal), server)
	case refreshUnshown:
		problem, err = s.refresh(ctx, command.System, server)
	case asRecorded:
	}
	if err != nil {
		return Server{}, err
	}
	described, err := s.describe(s.Directory.Last(), name)
	if problem != "" {
		described.Problem = problem
	}
	return described, fault.First(err, s.Trust.Read(ctx, by, server.Label()))
}

// refresh records the tools that a server has now, or says why it cannot be asked. They count as shown to the caller, unless that is Parley itself.
func (s *Service) refresh(ctx context.Context, by command.Caller, server gateway.Server) (problem string, err error) {
	if !server.InUse() {
		return "", s.noteShown(ctx, by, server.Setup.Name)
	}
	l, err := s.borrow(server.Setup.Name)
	if err != nil {
		return "", err
	}
	defer l.giveBack()
	limited, cancel := answerWithin(ctx, min(lookPatience, max(server.Setup.TimeLimit(false), lookPatience/4)))
	defer cancel()
	c, failure := l.checked(limited, time.Now())
	if failure != nil {
		return l.problem(failure) + l.lastWords(failure), fault.First(ctx.Err(), s.noteShown(ctx, by, server.Setup.Name))
	}
	see := func(server gateway.Server) []event.Fact {
		if by.Actor == event.System {
			return server.Discover(c.listed)
		}
		return server.See(c.listed, by.Actor)
	}
	if err := l.record(ctx, by, see); !errors.Is(err, errReplaced) {
		return "", err
	}
	return errReplaced.Error(), nil
}

// noteShown records that the caller is shown the tools that a server had when it was last heard from.
func (s *Service) noteShown(ctx context.Context, by command.Caller, name string) error {
	_, err := s.Directory.Change(ctx, command.As(by.Principal), nil, func(state control.State, _ time.Time) ([]event.Fact, error) {
		server, err := state.Servers.Server(name)
		return server.See(server.Listing(), by.Actor), err
	})
	return err
}

func (l *link) problem(err error) string {
	return fmt.Sprintf("%.2000s", strings.ToValidUTF8(l.strike(err.Error()), "?"))
}

// lastWords is the end of a command's standard error. It is struck first, since a cut could leave half a secret.
func (l *link) lastWords(err error) string {
	const shownLines = 5
	ending, ended := errors.AsType[*Ending](err)
	if !ended || ending.Stderr == "" {
		return ""
	}
	lines := strings.Split(l.strike(ending.Stderr), "\n")
	return fmt.Sprintf("; its last words were %.500q", strings.Join(lines[max(0, len(lines)-shownLines):], "\n"))
}

// List lists the servers without their tools.
func (s *Service) List(ctx context.Context, by command.Caller, want paging.Request) (paging.Page[ServerSummary], error) {
	state, err := s.Directory.Inspect(ctx, by)
	if err != nil {
		return paging.Page[ServerSummary]{}, err
	}
	page := paging.Take(state.Servers.After(want.After), want.Limit, func(server gateway.Server) string { return server.Setup.Name })
	var quoted trust.Label
	summaries := paging.Map(page, func(server gateway.Server) ServerSummary {
		summary := s.summarize(server)
		if summary.Problem != "" {
			quoted = trust.Worst(quoted, server.Label())
		}
		return summary
	})
	return summaries, s.Trust.Read(ctx, by, quoted)
}

// RemoveServer ends a server, with its pins and its OAuth tokens.
func (s *Service) RemoveServer(ctx context.Context, by command.Caller, name string) (gateway.ServerRemoved, error) {
	removed := gateway.ServerRemoved{Name: name}
	_, err := s.Directory.Administer(ctx, by, command.Named("servers.remove", name), func(state control.State, _ time.Time) ([]event.Fact, error) {
		_, err := state.Servers.Server(name)
		return []event.Fact{removed}, err
	})
	if err != nil {
		return removed, err
	}
	return removed, s.EndStrayLogins(ctx, name)
}

// EndStrayLogins forgets the OAuth tokens under each of the names that no server has.
// It follows a removal, and in case a crash came between, it precedes a server that takes the name.
func (s *Service) EndStrayLogins(ctx context.Context, names ...string) error {
	state, err := s.Directory.Fresh(ctx)
	if err != nil {
		return err
	}
	for _, name := range names {
		if _, exists := state.Servers.ByName.Get(name); exists || !gateway.IsServerName(name) {
			continue
		}
		if err := s.Grants.Apply(ctx, name, func(grant gateway.Grant, _ time.Time) ([]event.Fact, error) { return grant.End(), nil }); err != nil {
			return err
		}
	}
	return nil
}

// Pin accepts tools as the caller was last shown them.
func (s *Service) Pin(ctx context.Context, by command.Caller, name string, pins gateway.Pins) (Server, error) {
	return s.change(ctx, by, name, command.Named("servers.pin", name, pins), func(state control.State, server gateway.Server) ([]event.Fact, error) {
		return server.Pin(by.Actor, pins, state.Tools)
	})
}

// PinListed asks a server for its tools, and pins each that has its digest. It says by tool why it has not pinned any other.
func (s *Service) PinListed(ctx context.Context, by command.Caller, name string, pins gateway.Pins) (problems map[string]string, err error) {
	listed, err := s.look(ctx, by, name, refreshUnshown)
	if err != nil {
		return nil, err
	}
	_, err = s.change(ctx, by, name, nil, func(state control.State, server gateway.Server) ([]event.Fact, error) {
		var fitting gateway.Pins
		problems = map[string]string{}
		for _, pin := range pins.Tools {
			switch refusal := server.CheckPin(by.Actor, pin); {
			case refusal == nil && server.Tool(pin.Name).HasChangedBack():
				problems[pin.Name] = "it has changed, and changed back; if you trust it again, say so with 'parley servers pin'"
			case refusal == nil:
				fitting.Tools = append(fitting.Tools, pin)
			case listed.Problem != "":
				problems[pin.Name] = "the server could not be asked for its tools: " + listed.Problem
			default:
				problems[pin.Name] = refusal.Error()
			}
		}
		if len(fitting.Tools) == 0 {
			return nil, nil
		}
		return server.Pin(by.Actor, fitting, state.Tools)
	})
	return problems, err
}

// Unpin withholds a tool.
func (s *Service) Unpin(ctx context.Context, by command.Caller, name, tool string) (Server, error) {
	return s.change(ctx, by, name, command.Named("servers.unpin", name, tool), func(_ control.State, server gateway.Server) ([]event.Fact, error) {
		return server.Unpin(tool)
	})
}

// Quarantine withholds all of a server, or ends that.
func (s *Service) Quarantine(ctx context.Context, by command.Caller, name string, quarantined bool) (Server, error) {
	return s.change(ctx, by, name, command.Named("servers.quarantine", name, quarantined), func(state control.State, _ gateway.Server) ([]event.Fact, error) {
		return state.Servers.Quarantine(name, quarantined)
	})
}

func (s *Service) change(
	ctx context.Context, by command.Caller, name string, request any, decide func(control.State, gateway.Server) ([]event.Fact, error),
) (Server, error) {
	result, err := s.Directory.Administer(ctx, by, request, func(state control.State, _ time.Time) ([]event.Fact, error) {
		server, err := state.Servers.Server(name)
		if err != nil {
			return nil, err
		}
		return decide(state, server)
	})
	if err != nil {
		return Server{}, err
	}
	return s.describe(&result.State, name)
}
