package gateway

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/gateway"
	"github.com/parley/parley/domain/redact"
	"github.com/parley/parley/handlers/command"
)

// checkAge is how old the last look at a server's tools may be when a read is sent. An action gets one of its own.
const checkAge = time.Second

// admit returns a server that the caller may use.
func (s *Service) admit(ctx context.Context, by command.Caller, name string) (*control.State, gateway.Server, error) {
	id, isAgent := by.Actor.Agent()
	if !isAgent {
		return nil, gateway.Server{}, fault.Forbidden.New("only an agent can use a server; give the token that 'parley agents register' prints")
	}
	state, err := s.Directory.ConfirmFresh(ctx, by.Principal)
	if err != nil {
		return nil, gateway.Server{}, err
	}
	server, err := state.Servers.Server(name)
	if err == nil && !state.MayUse(id, server) {
		err = fault.Forbidden.New("%s may not use the server %s; an admin can add it to the server's agents", id, name)
	}
	return state, server, err
}

// Admit refuses a caller who may not use the server.
func (s *Service) Admit(ctx context.Context, by command.Caller, name string) error {
	_, _, err := s.admit(ctx, by, name)
	return err
}

// visit is one caller's use of a session with a server. All that the server says to them passes through it.
type visit struct {
	*link
	session Session
	server  gateway.Server
	by      command.Caller
	// hasSlot is set for an action, which must not queue between its begin and its try.
	hasSlot bool
}

// visit has looked at the server's tools lately, or for an action just now. End it when done.
func (s *Service) visit(ctx context.Context, by command.Caller, server gateway.Server, isAction bool) (visit, error) {
	if server.Quarantined {
		return visit{}, fault.Forbidden.New("the server %s is in quarantine", server.Setup.Name)
	}
	limited, cancel := answerWithin(ctx, server.Setup.TimeLimit(false))
	defer cancel()
	for {
		l, err := s.borrow(server.Setup.Name)
		if err != nil {
			return visit{}, err
		}
		v := visit{link: l, server: server, by: by}
		failure := v.begin(limited, isAction)
		if failure == nil {
			return v, nil
		}
		v.end()
		if errors.Is(failure, errReplaced) && limited.Err() == nil {
			continue
		}
		// The error may quote the server.
		if err := v.show(ctx); err != nil {
			return visit{}, err
		}
		return visit{}, v.failure(failure)
	}
}

func (v *visit) begin(ctx context.Context, isAction bool) error {
	since := time.Now().Add(-checkAge)
	if isAction {
		if err := v.takeSlot(ctx); err != nil {
			return err
		}
		v.hasSlot, since = true, time.Now()
	}
	c, err := v.checked(ctx, since)
	if err == nil {
		v.session = c.session
	}
	return err
}

func (v visit) end() {
	if v.hasSlot {
		<-v.slots
	}
	v.giveBack()
}

func (l *link) takeSlot(ctx context.Context) error {
	select {
	case l.slots <- struct{}{}:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("it is busy with %d other requests; %w", maxInFlight, ErrUnsent)
	}
}

// show must succeed before the caller is given anything that the server has said.
func (v visit) show(ctx context.Context) error {
	return v.service.Trust.Read(ctx, v.by, v.server.Label())
}

// failure is an error of the session as a caller may see it.
func (v visit) failure(err error) error {
	if fault.Temporary(err) {
		return err // It is Parley's own.
	}
	return fault.ServerFailed.New("the server %s: %s", v.name, v.problem(err))
}

// reply is what came of a request, with no secret in it.
type reply struct {
	result codec.Raw
	err    error
	// harmless says of an error that the server has done nothing.
	harmless bool
}

// send makes a request. subject names it in the record of what an inspection finds.
func (v visit) send(ctx context.Context, subject string, m Message, limit time.Duration) reply {
	limited, cancel := answerWithin(ctx, limit)
	defer cancel()
	defer context.AfterFunc(v.alive, cancel)()

	if !v.hasSlot {
		if err := v.takeSlot(limited); err != nil {
			return reply{err: v.failure(err), harmless: true}
		}
		defer func() { <-v.slots }()
	}
	v.sending.Add(1)
	defer v.sending.Add(-1)

	var inspection redact.Inspection
	clean := func(said codec.Raw) codec.Raw {
		said = gateway.Strike(said, v.striker())
		if v.server.Setup.Inspect {
			said = gateway.Strike(said, inspection.Strike)
		}
		return said
	}
	if tell := m.Progress; tell != nil {
		m.Progress = func(progress codec.Raw) {
			if v.show(ctx) == nil {
				tell(clean(progress))
			}
		}
	}
	began := time.Now()
	result, err := v.session.Send(limited, m)
	v.service.Observe(v.name, time.Since(began), err)
	r := reply{result: clean(result), harmless: didNothing(err)}
	if refusal, answered := errors.AsType[*ServerError](err); answered {
		said := codec.Object{{Name: "message", Value: clean(codec.Quote(refusal.Message))}}
		r.err = &ServerError{Code: refusal.Code, Message: said.Text("message"), Data: clean(refusal.Data)}
	} else if err != nil {
		r.err = v.failure(err)
	}
	agent, _ := v.by.Actor.Agent()
	flagged := gateway.Flagged{Server: v.name, Tool: subject, AgentID: agent, Findings: inspection.Findings}
	if err := v.service.flag(ctx, flagged); err != nil {
		// The findings are struck, and the outcome of an action must not be lost for the sake of an alert.
		v.service.Node.Logger.Error().Err(err).Str("server", v.name).Str("found", flagged.Categories()).Msg("could not record what a result held")
	}
	return r
}

func (s *Service) flag(ctx context.Context, flagged gateway.Flagged) error {
	if len(flagged.Findings) == 0 {
		return nil
	}
	return s.Inspections.Apply(context.WithoutCancel(ctx), flagged.Server, command.Record[command.Stateless](flagged))
}

// Browse passes on a request that names no tool, resource or prompt to use: a list, or a completion.
// The result is nil if the server has no such things.
func (s *Service) Browse(ctx context.Context, by command.Caller, name string, m Message) (codec.Raw, error) {
	_, server, err := s.admit(ctx, by, name)
	if err != nil {
		return nil, err
	}
	v, err := s.visit(ctx, by, server, false)
	if err != nil {
		return nil, err
	}
	defer v.end()
	if !v.session.Serves(m.Method) {
		return nil, nil
	}
	r := v.send(ctx, m.Method, m, server.Setup.TimeLimit(false))
	if err := v.show(ctx); err != nil {
		return nil, err
	}
	return r.result, r.err
}
