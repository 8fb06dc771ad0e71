package rabbitmq

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"unicode"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/rs/zerolog"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/delivery"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers/command"
)

const excerptBytes = 256

// ingress turns what agents publish into commands.
type ingress struct {
	Services
	log zerolog.Logger
}

// senderOf reads the routing key's first word. The broker lets a login use no other agent's.
func senderOf(d *amqp.Delivery) string {
	sender, _, _ := strings.Cut(d.RoutingKey, ".")
	return sender
}

func (ingress) classify(d *amqp.Delivery) (line string, k kind) {
	name, isCommand := commandOf(d)
	switch {
	case !isCommand || name == "ack":
		k = kindPipelined
	case name == "heartbeat":
		k = kindHeartbeat
	case name == "query" || name == "memory.search":
		k = kindQuery
	default:
		k = kindCommand
	}
	return senderOf(d), k
}

// handle submits all the jobs before it waits for any, so that they share appends.
func (in ingress) handle(ctx context.Context, jobs []*job) error {
	// Only a query can be interrupted, and its refusal must still be recorded.
	queryCtx, ctx := ctx, context.WithoutCancel(ctx)
	principal, errAuth := in.Directory.AuthenticateAgent(ctx, senderOf(jobs[0].Delivery))
	if fault.Temporary(errAuth) {
		return errAuth
	}
	by := command.Caller{Principal: principal, Pipeline: new(command.Pipeline)}
	results := make([]command.Pending[any], len(jobs))
	for i, j := range jobs {
		switch {
		case errAuth != nil:
			in.Directory.NoteRefusal(in.requestOf(j.Delivery), errAuth)
			results[i] = command.Refused[any](errAuth)
		case j.shed:
			results[i] = command.Refused[any](errShed)
		default:
			results[i] = in.start(queryCtx, by, j)
		}
	}
	if cause := context.Cause(queryCtx); cause != nil {
		results[0] = command.Refused[any](cause)
	}
	return in.conclude(ctx, jobs, results, !errors.Is(errAuth, fault.UnknownAgent))
}

// requestOf names the command that a delivery stands for, in no words of the sender's own.
func (in ingress) requestOf(d *amqp.Delivery) string {
	if name, isCommand := commandOf(d); isCommand && in.Commands.Has(name) {
		return name
	}
	return "publish"
}

// conclude waits for the results, and tells the sender what it needs to know.
func (in ingress) conclude(ctx context.Context, jobs []*job, results []command.Pending[any], known bool) (errFirst error) {
	retryLater := func(err error) {
		if errFirst == nil {
			errFirst = err
		}
	}
	replies := make([]command.Pending[struct{}], len(jobs))
	for i, j := range jobs {
		value, err := results[i](ctx)
		if isWorthRetrying(j, err) {
			retryLater(err)
			continue
		}
		j.refused = err != nil
		replies[i] = in.reply(ctx, j, known, value, err)
		j.finished = replies[i] == nil
	}
	for i, reply := range replies {
		if reply == nil {
			continue
		}
		_, err := reply(ctx)
		if fault.Temporary(err) {
			retryLater(err)
			continue
		}
		if err != nil {
			in.log.Error().Err(err).Msg("a reply to an AMQP agent could not be recorded")
		}
		jobs[i].finished = true
	}
	return errFirst
}

func isWorthRetrying(j *job, err error) bool {
	if j.passing {
		// The heartbeat may have passed the very registration that it needs. It is judged again in its turn.
		return err != nil
	}
	return fault.Temporary(err) && !errors.Is(err, errShed)
}

// reply returns nil when there is nothing to say: a message was stored, or a
// command that has no correlation id succeeded.
func (in ingress) reply(ctx context.Context, j *job, known bool, value any, err error) command.Pending[struct{}] {
	d := j.Delivery
	_, isCommand := commandOf(d)
	if err == nil && (!isCommand || d.CorrelationId == "") {
		return nil
	}
	request := delivery.Request{RoutingKey: printable(d.RoutingKey), MessageID: printable(d.MessageId), CorrelationID: printable(d.CorrelationId)}
	if known {
		request.AgentID = senderOf(d)
	}
	fact := in.factOf(d, request, value, err)
	// The key has a redelivery answered only once.
	key := j.place
	if d.MessageId != "" {
		key = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %x", request, fact.Header().Type, sha256.Sum256(d.Body))))
	}
	return in.Relay.Reply(ctx, key, request, fact)
}

func (in ingress) factOf(d *amqp.Delivery, request delivery.Request, value any, err error) event.Fact {
	if err != nil {
		return in.refusalOf(d, request, err)
	}
	result, err := codec.Encode(value)
	if err != nil {
		return in.refusalOf(d, request, err)
	}
	return delivery.Answered{Request: request, Result: result}
}

func (in ingress) refusalOf(d *amqp.Delivery, request delivery.Request, err error) delivery.Refused {
	refusal, isRefusal := errors.AsType[*fault.Error](err)
	if !isRefusal {
		in.log.Error().Err(err).Msg("an AMQP message failed")
		refusal = fault.Unexpected()
	}
	refused := delivery.Refused{
		Request: request, Code: refusal.Code.Name, Detail: printable(refusal.Message()), Field: printable(refusal.Field), Size: len(d.Body),
	}
	// A command may hold a secret, and one whose key is mistyped does not look like a command.
	if _, isCommand := commandOf(d); !isCommand && refusal.Field != "routing_key" {
		refused.Excerpt = printable(string(d.Body[:min(len(d.Body), excerptBytes)]))
	}
	return refused
}

// printable makes a sender's bytes fit for an event, without making them longer.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, strings.ToValidUTF8(text, "?"))
}
