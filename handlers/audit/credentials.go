package audit

import (
	"context"
	"strings"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/credential"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/domain/trigger"
	"github.com/parley/parley/handlers/command"
)

func (s *Service) didOf(agent string) credential.DID {
	return credential.DIDOf(s.MasterKey.AgentKey(s.Node.Mesh, agent))
}

// AgentDID returns the document of an agent that has ever registered.
func (s *Service) AgentDID(ctx context.Context, id string) (credential.DIDDocument, error) {
	err := s.Directory.Check(ctx, func(state *control.State) error {
		_, err := state.Agents.Known(id)
		return err
	})
	if err != nil {
		return credential.DIDDocument{}, err
	}
	return s.didOf(id).Resolve()
}

// Credential vouches for a delivery or a finished call. It is made from the log each time, and never stored.
func (s *Service) Credential(ctx context.Context, by command.Caller, id string) (none credential.Secured, _ error) {
	if err := by.NeedAgentOr(access.ReadAll); err != nil {
		return none, err
	}
	if err := s.maySign(ctx); err != nil {
		return none, err
	}
	if callID, ok := strings.CutPrefix(id, credential.CallPrefix); ok && call.CheckID("", callID) == nil {
		return s.callCredential(ctx, by, callID)
	}
	if deliveryID, ok := strings.CutPrefix(id, credential.DeliveryPrefix); ok && trigger.IsDeliveryID(deliveryID) {
		return s.deliveryCredential(ctx, by, deliveryID)
	}
	return none, errUnknownCredential
}

var errUnknownCredential error = fault.NotFound.At("id", "there is no such credential; an id is %s<id> or %s<id>", credential.CallPrefix, credential.DeliveryPrefix)

var errErasedSubject error = fault.Erased.At("id", "what the credential would vouch for was erased")

func (s *Service) callCredential(ctx context.Context, by command.Caller, id string) (none credential.Secured, _ error) {
	tree, err := s.Calls.Tree(ctx, id)
	if err != nil {
		return none, err
	}
	c := tree.Call(id)
	if !c.Involves(by.Principal) {
		return none, errUnknownCredential
	}
	if c.Status.Open() {
		return none, fault.CallOpen.New("the call %s is %s; it has a credential once it has ended", id, c.Status)
	}
	request, err := s.Node.Event(ctx, c.Request.Ref)
	if err != nil {
		return none, err
	}
	ending, err := s.Node.Event(ctx, c.Latest)
	if err != nil {
		return none, err
	}
	if request.Erased || ending.Erased {
		return none, errErasedSubject
	}
	requested, _ := request.Fact.(call.Requested)
	subject := credential.CredentialSubject{
		ID: s.didOf(c.AgentID), Target: c.Target(), Caller: requested.Caller, Status: string(c.Status), Events: []event.Ref{c.Request.Ref, c.Latest},
	}
	if c.Parent != "" {
		subject.Parent = credential.CallPrefix + c.Parent
	} else if trigger.Streams.Has(request.Cause.Stream) {
		subject.Parent = credential.DeliveryPrefix + request.Cause.Stream.ID()
	}
	// The output is hashed as it was stored, so that no later release can change it.
	var payloads struct {
		Result codec.Raw `json:"result"`
		Error  codec.Raw `json:"error"`
	}
	if err := codec.DecodeStored(ending.Data, &payloads); err != nil {
		return none, err
	}
	output := payloads.Error
	if c.Status == call.StatusSucceeded {
		output = payloads.Result
	}
	return credential.Issue(s.meshKey(), credential.CallPrefix+id, "ParleyCallCredential", c.EndedAt, subject, requested.Input, output)
}

// deliveryCredential has the provider's payload as its input, and what the agent gets as its output.
func (s *Service) deliveryCredential(ctx context.Context, by command.Caller, id string) (none credential.Secured, _ error) {
	allowed, err := s.wasDelivered(ctx, by, id)
	if err != nil {
		return none, err
	}
	if !allowed {
		return none, errUnknownCredential
	}
	e, received, err := s.Deliveries.Arrival(ctx, id)
	if err != nil {
		return none, err
	}
	if e.Erased {
		return none, errErasedSubject
	}
	envelope, err := received.Envelope(e.Recorded)
	if err != nil {
		return none, err
	}
	subject := credential.CredentialSubject{
		Trigger: received.TriggerID, Source: string(received.Source), EventType: received.EventType, Test: received.TestedBy != "", Events: []event.Ref{e.Ref()},
	}
	return credential.Issue(s.meshKey(), received.CredentialID(), "ParleyDeliveryCredential", e.Recorded, subject, received.Payload, envelope)
}

// wasDelivered reports whether a delivery exists, and the caller may read everything or is an agent that it led to.
func (s *Service) wasDelivered(ctx context.Context, by command.Caller, id string) (bool, error) {
	round, err := s.Deliveries.Delivery(ctx, id)
	if err != nil || round.Status == "" || by.Can(access.ReadAll) {
		return round.Status != "", err
	}
	if err := s.Node.AwaitViewAtHead(ctx, s.EvidenceView); err != nil {
		return false, err
	}
	if err := s.Node.AwaitView(ctx, s.Repeats); err != nil {
		return false, err
	}
	agent, _ := by.Actor.Agent()
	sender := trigger.Trigger{ID: round.TriggerID}.Actor()
	sent := mesh.MessageStreams.Stream(s.Node.Mesh, string(sender))
	for ; round.Replays >= 0; round.Replays-- {
		tree, err := s.Calls.Tree(ctx, round.DispatchKey())
		if err != nil || tree.Has(by.Actor) {
			return err == nil, err
		}
		revisions, err := s.Repeats.UnderKey(sent, sender, round.DispatchKey())
		if err != nil {
			return false, err
		}
		if received, err := s.EvidenceView.ReceivedUnderKey(ctx, agent, sent, revisions, round.DispatchKey()); err != nil || received {
			return received, err
		}
	}
	return false, nil
}
