package rabbitmq

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/binding"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/parley/parley/adapters/cloudevents"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/handlers/command"
)

// attributePrefixes are the spellings of binary mode that are in use.
var attributePrefixes = []string{"ce-", "cloudevents_", "cloudevents:"}

// routeOf is the routing key without its sender.
func routeOf(d *amqp.Delivery) string {
	_, route, _ := strings.Cut(d.RoutingKey, ".")
	return route
}

func commandOf(d *amqp.Delivery) (name string, isCommand bool) {
	switch route := routeOf(d); route {
	case "heartbeat", "register", "unregister":
		return route, true
	default:
		return strings.CutPrefix(route, "command.")
	}
}

// start submits one delivery.
func (in ingress) start(ctx context.Context, by command.Caller, j *job) command.Pending[any] {
	d := j.Delivery
	if int64(len(d.Body)) > in.Limits.MaxBodyBytes() {
		return command.Refused[any](in.Limits.BodyTooLarge())
	}
	by.Work.CallID, _ = d.Headers["parley-call"].(string)
	by.Work.MessageID, _ = d.Headers["parley-message"].(string)
	if name, isCommand := commandOf(d); isCommand {
		by.Key = j.key()
		if name == "heartbeat" || name == "unregister" {
			return in.Commands.Dispatch(ctx, by, name, nil)
		}
		return in.Commands.Dispatch(ctx, by, name, d.Body)
	}
	address, err := mesh.ParseAddress(routeOf(d))
	if err != nil {
		return command.Refused[any](fault.InvalidField.At("routing_key",
			"after the sender's id comes unicast.<id>, multicast.<capability>, broadcast, heartbeat, register, unregister or command.<name>"))
	}
	by.Unanswered = true
	envelopes, isCloudEvent, err := cloudEventsOf(d)
	if err != nil {
		return command.Refused[any](err)
	}
	if isCloudEvent {
		return command.Untyped(in.Messages.Publish(ctx, by, string(address), envelopes))
	}
	letter, err := letterOf(d, address)
	if err != nil {
		return command.Refused[any](err)
	}
	by.Key = j.key()
	if j.expired {
		return command.Untyped(in.Messages.SendExpired(ctx, by, letter))
	}
	return command.Untyped(in.Messages.Send(ctx, by, letter))
}

func cloudEventsOf(d *amqp.Delivery) (envelopes []event.Envelope, isCloudEvent bool, err error) {
	var envelope event.Envelope
	attributes := attributesOf(d.Headers)
	switch cloudevents.ModeOf(d.ContentType, len(attributes) > 0) {
	case binding.EncodingBatch:
		envelopes, err = event.ParseBatch(d.Body)
		return envelopes, true, err
	case binding.EncodingStructured:
		envelope, err = event.ParseStructured(d.Body)
	case binding.EncodingBinary:
		envelope, err = event.ParseBinary(attributes, d.ContentType, d.Body)
	default:
		return nil, false, nil
	}
	return []event.Envelope{envelope}, true, err
}

func attributesOf(headers amqp.Table) map[string]string {
	attributes := map[string]string{}
	// Of two spellings of one attribute the same must win each time, or a redelivery would be another event.
	for _, key := range slices.Sorted(maps.Keys(headers)) {
		value := headers[key]
		for _, prefix := range attributePrefixes {
			if name, isAttribute := strings.CutPrefix(strings.ToLower(key), prefix); isAttribute && value != nil {
				attributes[name] = textOf(value)
			}
		}
	}
	return attributes
}

// textOf spells a header's value as it would be in an HTTP header.
func textOf(value any) string {
	switch value := value.(type) {
	case time.Time:
		return event.FormatTime(value)
	case []byte:
		return string(value)
	default:
		return fmt.Sprint(value)
	}
}

func letterOf(d *amqp.Delivery, address event.Address) (mesh.Letter, error) {
	pattern, name, _ := strings.Cut(string(address), ".")
	letter := mesh.Letter{Pattern: mesh.Pattern(pattern), CorrelationID: d.CorrelationId}
	if letter.Pattern == mesh.PatternUnicast {
		letter.To = name
	} else {
		letter.Capability = name
	}
	if trace, _ := d.Headers["traceparent"].(string); event.Flaw("traceparent", trace) == "" {
		letter.TraceParent = trace
	}
	if d.Expiration != "" {
		letter.TTL = cmp.Or(strings.TrimLeft(d.Expiration, "0"), "1") + "ms"
	}
	if len(d.Body) == 0 {
		return letter, nil
	}
	return letter, fault.Within("body", codec.Decode(d.Body, &letter.Payload))
}
