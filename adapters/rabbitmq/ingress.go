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
	"github.com/parley/parley/handlers"
)

const (
	excerptBytes = 256
	// envelopeRoom is how far a body may exceed --max-event-bytes. The exact limit is on the stored event.
	envelopeRoom = 64 << 10
)

// ingress turns what agents publish into commands.
type ingress struct {
	app *handlers.App
	log zerolog.Logger
}

// senderOf reads the routing key's first word. The broker lets a login use no other agent's.
func senderOf(d *amqp.Delivery) string {
	sender, _, _ := strings.Cut(d.RoutingKey, ".")
	return sender
}

// handle takes one sender's deliveries. Messages, heartbeats and acks are
// pipelined. Any other command waits for them, so that leaving cannot overtake
// a last message.
func (in ingress) handle(ctx context.Context, line []amqp.Delivery) (unfinished []amqp.Delivery) {
	principal, shutOut := in.app.AuthenticateAgent(ctx, senderOf(&line[0]))
	if fault.Temporary(shutOut) {
		return line
	}
	by := handlers.Caller{Principal: principal, Pipeline: new(handlers.Pipeline)}
	for len(line) > 0 && len(unfinished) == 0 {
		run := 1
		for isPipelined(&line[0]) && run < len(line) && isPipelined(&line[run]) {
			run++
		}
		results := make([]handlers.Pending[any], run)
		for i := range results {
			if results[i] = handlers.Refused[any](shutOut); shutOut == nil {
				results[i] = in.start(ctx, by, &line[i])
			}
		}
		unfinished = in.conclude(ctx, line[:run], results, !errors.Is(shutOut, fault.UnknownAgent))
		line = line[run:]
	}
	return append(unfinished, line...)
}

// conclude waits for the results, and tells the sender what it needs to know.
func (in ingress) conclude(ctx context.Context, run []amqp.Delivery, results []handlers.Pending[any], known bool) (unfinished []amqp.Delivery) {
	replies := make([]handlers.Pending[struct{}], len(run))
	for i, result := range results {
		if value, err := result(ctx); fault.Temporary(err) {
			replies[i] = handlers.Refused[struct{}](err)
		} else {
			replies[i] = in.reply(ctx, &run[i], known, value, err)
		}
	}
	for i, reply := range replies {
		if reply == nil {
			continue
		}
		if _, err := reply(ctx); fault.Temporary(err) {
			unfinished = append(unfinished, run[i])
		} else if err != nil {
			in.log.Error().Err(err).Msg("a reply to an AMQP agent could not be recorded")
		}
	}
	return unfinished
}

// reply returns nil when there is nothing to say: a message was stored, or a
// command that has no correlation id succeeded.
func (in ingress) reply(ctx context.Context, d *amqp.Delivery, known bool, value any, err error) handlers.Pending[struct{}] {
	_, isCommand := commandOf(d)
	if err == nil && (!isCommand || d.CorrelationId == "") {
		return nil
	}
	request := delivery.Request{RoutingKey: printable(d.RoutingKey), MessageID: printable(d.MessageId), CorrelationID: printable(d.CorrelationId)}
	if known {
		request.AgentID = senderOf(d)
	}
	var (
		fact   event.Fact
		result []byte
	)
	if err == nil {
		result, err = codec.Encode(value)
		fact = delivery.Answered{Request: request, Result: result}
	}
	if err != nil {
		refusal, isRefusal := errors.AsType[*fault.Error](err)
		if !isRefusal {
			in.log.Error().Err(err).Msg("an AMQP message failed")
			refusal = fault.Unexpected()
		}
		refused := delivery.Refused{
			Request: request, Code: refusal.Code.Name, Detail: printable(refusal.Message()), Field: printable(refusal.Field), Size: len(d.Body),
		}
		// A command may hold a secret, and one whose key is mistyped does not look like a command.
		if !isCommand && refusal.Field != "routing_key" {
			refused.Excerpt = printable(string(d.Body[:min(len(d.Body), excerptBytes)]))
		}
		fact = refused
	}
	var key string
	if d.MessageId != "" {
		key = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %x", request, fact.Header().Type, sha256.Sum256(d.Body))))
	}
	return in.app.Reply(ctx, key, request, fact)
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
