package gateway

import (
	"context"
	"fmt"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/function"
	"github.com/parley/parley/domain/gateway"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/handlers/command"
)

const cachedSchemas = 1000

// Call is an agent's request to use a tool, a resource or a prompt of a server.
type Call struct {
	Server string
	gateway.Request
	Client
	// Wait is how long to wait for a person, and for an action to end.
	Wait time.Duration
}

// Answer is what the agent gets.
type Answer struct {
	// Result is the server's, or nil if Parley has only its own words.
	Result codec.Raw
	Words  string
	// Delivered, if set, is to be called once the answer has reached the client. Until then an equal call gets it again.
	Delivered func(context.Context) error
}

// job is a call that is well formed.
type job struct {
	Call
	by       command.Caller
	server   gateway.Server
	proposal guard.Proposal
	// place is set for a function's request.
	place call.Place
	// beginKey, if set, goes on the record of each try that the request begins.
	beginKey string
}

// Call puts a request to policy, and passes it on if it may run.
func (s *Service) Call(ctx context.Context, by command.Caller, c Call) (Answer, error) {
	j, err := s.prepare(ctx, by, c)
	if err != nil {
		return Answer{}, err
	}
	if tool := j.server.Tool(c.Name); c.Method == gateway.CallTool && (tool.Status == "" || tool.Status == gateway.StatusNew) {
		return Answer{}, &ServerError{Code: codeInvalidParams, Message: fmt.Sprintf("unknown tool %.140q: %s", c.Name, tool.WhyWithheld())}
	}
	if j.server.Quarantined {
		// Policy denies it, on the record.
		state, err := s.Actions.Open(ctx, by, j.proposal)
		if err != nil || state.Status == action.StatusDenied {
			return Answer{Words: j.explain(state)}, err
		}
	}
	if !*j.proposal.MutatesState {
		answer, state, err := s.read(ctx, j)
		if err != nil || state.Exists() {
			return answer, err
		}
	}
	j.proposal.Begins = true
	return s.act(ctx, j)
}

func (s *Service) prepare(ctx context.Context, by command.Caller, c Call) (*job, error) {
	state, server, err := s.admit(ctx, by, c.Server)
	if err != nil {
		return nil, err
	}
	if c.Arguments == nil || c.Arguments.Kind() == 'n' {
		c.Arguments = codec.Raw("{}")
	}
	j := &job{Call: c, by: by, server: server}
	if j.proposal, err = server.Propose(c.Request, state.Tools); err != nil {
		return nil, err
	}
	if err := s.checkArguments(server, c.Request); err != nil {
		return nil, err
	}
	return j, nil
}

// checkArguments holds those of a tool against its pinned schema. A tool that is withheld is left for policy to deny.
func (s *Service) checkArguments(server gateway.Server, r gateway.Request) error {
	tool := server.Tool(r.Name)
	if r.Method != gateway.CallTool || !tool.Offered() {
		return nil
	}
	s.schemasOnce.Do(func() { s.schemas, _ = lru.New[string, function.Declared](cachedSchemas) }) // Only a size below 1 fails.
	declared, known := s.schemas.Get(tool.Digest)
	if !known {
		declared = function.Declare([]function.Function{tool.Input()})[0]
		s.schemas.Add(tool.Digest, declared)
	}
	return declared.Accept(r.Arguments)
}

// read runs what changes nothing, on one decision. If that needs a person, it stores nothing, and returns the zero Action.
func (s *Service) read(ctx context.Context, j *job) (_ Answer, state action.Action, _ error) {
	// The visit comes first, so that policy knows of a tool that has changed.
	v, err := s.visit(ctx, j.by, j.server, false)
	if err != nil {
		return Answer{}, state, err
	}
	defer v.end()
	state, err = s.Actions.OpenAtOnce(ctx, j.by, j.proposal, j.place)
	switch {
	case err != nil || !state.Exists():
		return Answer{}, state, err
	case state.Status != action.StatusAllowed:
		return Answer{Words: j.explain(state)}, state, nil
	case state.Mutates:
		return Answer{}, state, fault.Unavailable.New("the server %s was changed just now; call again", j.Server)
	}
	request := j.As(state.Runs(j.proposal.AsAction()))
	r := v.send(ctx, j.proposal.Action, Message{Method: j.Method, Params: request.Params(), Client: j.client(state)}, j.server.Setup.TimeLimit(false))
	answer, err := s.pass(ctx, j, state, r)
	return answer, state, err
}
