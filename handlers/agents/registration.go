package agents

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/delivery"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/domain/notice"
	"github.com/parley/parley/domain/trigger"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
	"github.com/parley/parley/handlers/outbound"
)

// Enrolment is the answer to a registration.
type Enrolment struct {
	ID                string               `json:"id"`
	Token             string               `json:"token,omitzero" required:"true" doc:"The agent's bearer token."`
	TokenID           string               `json:"token_id,omitzero" required:"true" doc:"Names the token when it is to be revoked."`
	Capabilities      []string             `json:"capabilities"`
	Transport         mesh.Transport       `json:"transport" enum:"inbox,amqp,push"`
	HeartbeatInterval string               `json:"heartbeat_interval" example:"10s" doc:"How often to beat: a third of the silence that means offline."`
	Version           string               `json:"version" doc:"Names what was declared. A replica that shares its token gives it with each heartbeat."`
	AMQP              *delivery.AMQPAccess `json:"amqp,omitzero" doc:"For the transport amqp."`
	Secret            string               `json:"secret,omitzero" doc:"For the transport push: what each request to the endpoint is signed with."`
	Triggers          []trigger.Described  `json:"triggers,omitzero" doc:"Those that the agent declares."`
}

// Register registers an agent, for the first time or again.
func (s *Service) Register(ctx context.Context, by command.Caller, registration mesh.Registration) (Enrolment, error) {
	beats, err := s.Presence.BeatsOfOthers(ctx, by.Principal, registration.ID)
	if err != nil {
		return Enrolment{}, err
	}
	registration.Renews, err = s.Presence.MustRenew(ctx, registration.ID)
	if err != nil {
		return Enrolment{}, err
	}
	issuing, transportErr := s.Directory.NewCredential(), s.checkTransport(by, registration)
	request := directory.Blinded(func(blind access.Blinder) any { return command.Named("register", blinded(registration, blind)) })
	result, err := s.Directory.Change(ctx, by, request, func(state control.State, now time.Time) ([]event.Fact, error) {
		facts, err := state.Register(by.Principal, registration, issuing, s.Triggers.Vault(), state.Agents.Live(beats), now)
		if err != nil {
			return nil, err
		}
		return facts, transportErr
	})
	if err != nil {
		return Enrolment{}, err
	}
	registered, isStored := command.FactOf[mesh.Registered](result.Events)
	if isStored {
		return s.enrol(ctx, by, registered, result)
	}
	registered, err = result.State.Agents.Declared(registration, s.MasterKey)
	if err != nil {
		return Enrolment{}, err
	}
	if err := s.Presence.NoteAlive(ctx, by.Principal, registration.ID); err != nil {
		return Enrolment{}, err
	}
	return s.enrol(ctx, by, registered, result)
}

// blinded is a registration as its digest may see it, which is without its secrets.
func blinded(registration mesh.Registration, blind access.Blinder) mesh.Registration {
	registration.Secret = blind(registration.Secret)
	if notice.Origin(registration.Endpoint) != registration.Endpoint {
		registration.Endpoint = blind(registration.Endpoint)
	}
	registration.Triggers = slices.Clone(registration.Triggers)
	for i, definition := range registration.Triggers {
		registration.Triggers[i].Secret = blind(definition.Secret)
	}
	return registration
}

// checkTransport refuses a registration whose transport could not be used.
func (s *Service) checkTransport(by command.Caller, registration mesh.Registration) error {
	registration, err := s.Directory.Last().Agents.Complete(registration, s.MasterKey)
	if err != nil {
		return err
	}
	cameOverAMQP := by.Credential == "" && by.Is(registration.ID)
	switch {
	case registration.Transport == mesh.TransportPush:
		return outbound.CheckURL(s.Poster, "endpoint", registration.Endpoint)
	case registration.Transport == mesh.TransportAMQP && !cameOverAMQP:
		return s.Broker.Available()
	default:
		return nil
	}
}

func (s *Service) enrol(ctx context.Context, by command.Caller, registered mesh.Registered, result directory.Outcome) (Enrolment, error) {
	issued, _ := command.FactOf[mesh.TokenIssued](result.Events)
	enrolment := Enrolment{
		ID: registered.AgentID, Version: registered.Version().ID, TokenID: cmp.Or(issued.TokenID, by.Credential),
		Capabilities: registered.Capabilities, Transport: registered.Transport, HeartbeatInterval: s.Presence.HeartbeatInterval().String(),
	}
	// An answer over AMQP goes through the log, which must hold no secret.
	showsSecrets := enrolment.TokenID != ""
	for _, declared := range result.State.Triggers.DeclaredBy(enrolment.ID) {
		described, err := s.Triggers.Reveal(declared, result.Events)
		if err != nil {
			return Enrolment{}, err
		}
		if !showsSecrets {
			described.Secret = ""
		}
		enrolment.Triggers = append(enrolment.Triggers, described)
	}
	if !showsSecrets {
		return enrolment, nil
	}
	var err error
	enrolment.Token = s.MasterKey.Token(enrolment.TokenID)
	switch registered.Transport {
	case mesh.TransportAMQP:
		enrolment.AMQP, err = s.Broker.Provide(ctx, delivery.Login{Agent: enrolment.ID, Credential: enrolment.TokenID})
	case mesh.TransportPush:
		agent, _ := result.State.Agents.Agent(enrolment.ID)
		enrolment.Secret, err = s.MasterKey.Open(agent.Secret)
	}
	return enrolment, err
}

// Admit gets a key a token for an agent, and registers the agent unless that is done.
func (s *Service) Admit(ctx context.Context, by command.Caller, id string) (token string, isNew bool, err error) {
	issuing := s.Directory.NewCredential()
	result, err := s.Directory.Change(ctx, by, command.Named("admit", id), func(state control.State, _ time.Time) ([]event.Fact, error) {
		return state.Agents.Admit(by.Principal, state.Keys, id, issuing, s.MasterKey)
	})
	if err != nil {
		return "", false, err
	}
	_, isNew = command.FactOf[mesh.Registered](result.Events)
	return s.MasterKey.Token(result.State.Agents.TokenFrom(by.Actor, id, access.GenerationOf(issuing.ID))), isNew, nil
}

// Allow lets an agent register with more capabilities, and returns all that it may.
func (s *Service) Allow(ctx context.Context, by command.Caller, id string, more mesh.Allowance) (mesh.Allowance, error) {
	result, err := s.Directory.Change(ctx, by, command.Named("agents.allow", id, more), func(state control.State, _ time.Time) ([]event.Fact, error) {
		return state.Agents.Allow(by.Principal, state.Keys, id, more)
	})
	agent, _ := result.Latest.Agents.Agent(id)
	return mesh.Allowance{Capabilities: agent.Allowed}, err
}

// Unregister records an agent's departure.
func (s *Service) Unregister(ctx context.Context, by command.Caller, id string) (mesh.Departed, error) {
	result, err := s.Directory.Change(ctx, by, command.Named("unregister", id), func(state control.State, _ time.Time) ([]event.Fact, error) {
		return state.Agents.Unregister(by.Principal, id)
	})
	departed, _ := command.FactOf[mesh.Departed](result.Events)
	return departed, err
}
