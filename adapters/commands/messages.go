package commands

import (
	"cmp"
	"context"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/deliveries"
	"github.com/parley/parley/handlers/messages"
)

type (
	ackBody struct {
		AgentID string `json:"agent_id"`
		messages.Ack
	}
	aboutMessage struct {
		MessageID string `json:"message_id"`
	}
	publishBody struct {
		Address string    `json:"address"`
		Event   codec.Raw `json:"event"`
	}
)

// AddMessages adds the commands of that feature.
func (t *Table) AddMessages(service *messages.Service) {
	add(t, "send", func(ctx context.Context, by command.Caller, letter mesh.Letter) command.Pending[messages.Sent] {
		return service.Send(ctx, by, letter)
	})
	add(t, "publish", func(ctx context.Context, by command.Caller, body publishBody) command.Pending[messages.Sent] {
		if body.Event == nil {
			return command.Refused[messages.Sent](fault.InvalidField.At("event", "is required"))
		}
		envelope, err := event.ParseStructured(body.Event)
		if err != nil {
			return command.Refused[messages.Sent](fault.Within("event", err))
		}
		return service.PublishOne(ctx, by, body.Address, envelope)
	})
	add(t, "messages.cancel", func(ctx context.Context, by command.Caller, m aboutMessage) command.Pending[mesh.DelayedMessage] {
		return command.Done(service.CancelDelayed(ctx, by, m.MessageID))
	})
	add(t, "ack", func(ctx context.Context, by command.Caller, body ackBody) command.Pending[messages.Ack] {
		id, _ := by.Actor.Agent()
		// A connection gets its offers apart from its mail.
		body.MailOnly = true
		return service.Ack(ctx, by, cmp.Or(body.AgentID, id), body.Ack)
	})
	add(t, "inbox.renew", func(ctx context.Context, by command.Caller, lease messages.InboxLease) command.Pending[messages.InboxLease] {
		id, _ := by.Actor.Agent()
		return service.Renew(ctx, by, id, lease)
	})
	add(t, "inbox.release", func(ctx context.Context, by command.Caller, lease messages.InboxLease) command.Pending[messages.InboxLease] {
		id, _ := by.Actor.Agent()
		return service.Release(ctx, by, id, lease)
	})
}

// AddDeliveries adds the commands of that feature.
func (t *Table) AddDeliveries(service *deliveries.Service) {
	add(t, "inbox.fail", func(ctx context.Context, by command.Caller, failure deliveries.MailFailure) command.Pending[deliveries.Setback] {
		id, _ := by.Actor.Agent()
		return service.Fail(ctx, by, id, failure)
	})
}
