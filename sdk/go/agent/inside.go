package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/sdk/go/client"
)

const fanOutWidth = 64

// Info is what a function knows of the call that it is running for.
type Info struct {
	CallID   string    `json:"call_id"`
	Function string    `json:"function"`
	Attempt  int       `json:"attempt"`
	Caller   string    `json:"caller"`
	Deadline time.Time `json:"deadline"`
	Consent  string    `json:"consent"`
	Trust    string    `json:"trust"`
	Session  string    `json:"session"`
	// Delivery is nil unless a trigger made the call.
	Delivery *Delivery `json:"-"`
}

// InfoOf returns the zero Info outside a function.
func InfoOf(ctx context.Context) Info {
	if r, ok := runOf(ctx); ok {
		return r.Info
	}
	return Info{}
}

// Client returns the agent's own client, for what this package has no function for. It is nil outside a function or a handler.
func Client(ctx context.Context) *client.Client {
	if r, ok := runOf(ctx); ok {
		return r.api
	}
	return nil
}

// Memory returns a scope: global, agent, or the session or the tree of the running call. Inside a function each use is
// recorded, so a later run reads what the first did and writes nothing twice. It panics outside a function or a handler.
func Memory(ctx context.Context, scope string) client.Memory {
	r, ok := runOf(ctx)
	if !ok {
		panic(errOutside)
	}
	switch {
	case scope == "session" && r.Session == "":
		return r.api.Memory(scope).Through(refuseMemory(errNoSession))
	case scope == "session":
		scope += ":" + r.Session
	case scope == "tree" && r.CallID == "":
		return r.api.Memory(scope).Through(refuseMemory(errNoTree))
	case scope == "tree":
		scope += ":" + cmp.Or(r.origin, r.CallID)
	}
	return r.api.Memory(scope).Through(recordMemory)
}

var (
	errNoSession = errors.New(`there is no session here: the caller must give the call a session, or the code must name one as "session:<id>"`)
	errNoTree    = errors.New("a handler of messages has no call, and so no tree")
)

func refuseMemory(err error) client.Recorder {
	return func(context.Context, string, []any, func(context.Context) (json.RawMessage, error)) (json.RawMessage, error) {
		return nil, err
	}
}

func recordMemory(ctx context.Context, name string, what []any, use func(context.Context) (json.RawMessage, error)) (json.RawMessage, error) {
	r, inCall := callOf(ctx)
	if !inCall {
		return use(ctx)
	}
	key, err := r.key(ctx, name, what...)
	if err != nil {
		return nil, err
	}
	return recorded(ctx, r, "memory", key, func(ctx context.Context) (json.RawMessage, error) {
		return use(client.WithKey(ctx, key))
	})
}

// Call calls agent.function and waits for its result. A later run that calls the same with the same input gets the same call.
func Call[Out any](ctx context.Context, target string, input any) (Out, error) {
	results, err := FanOut[Out](ctx, client.Request{Target: target, Input: input})
	if err != nil {
		return *new(Out), err
	}
	return results[0], nil
}

// FanOut makes calls side by side, and returns their results in order, or the first error.
func FanOut[Out any](ctx context.Context, requests ...client.Request) ([]Out, error) {
	r, ok := runOf(ctx)
	if !ok {
		return nil, errOutside
	}
	r.yield()
	defer r.list(&r.children, branchOf(ctx))()
	results := make([]Out, len(requests))
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(fanOutWidth)
	for i, request := range requests {
		key, errKey := r.callKey(ctx, request)
		request = r.asChild(ctx, request)
		if r.CallID != "" && len(requests) > 1 {
			request.Branch = below(request.Branch, "#"+strconv.Itoa(i))
		}
		calls.Go(func() error {
			if errKey != nil {
				return errInCall(request, errKey)
			}
			if err := r.call(client.WithKey(ctx, key), request, &results[i]); err != nil {
				return errInCall(request, err)
			}
			return nil
		})
	}
	return results, calls.Wait()
}

// Start makes a call that the function does not wait for, such as one with a Delay, and returns its id.
// A later run gets the same call, whatever time it then names. Client(ctx).Cancel calls it off.
func Start(ctx context.Context, request client.Request) (id string, _ error) {
	r, ok := runOf(ctx)
	if !ok {
		return "", errOutside
	}
	key, err := r.callKey(ctx, request)
	if err != nil {
		return "", errInCall(request, err)
	}
	request = r.asChild(ctx, request)
	request.Detached = r.CallID != ""
	call, err := r.requestCall(client.WithKey(ctx, key), request, r.api.Start)
	if err != nil {
		return "", errInCall(request, err)
	}
	return call.ID, nil
}

func (r *run) asChild(ctx context.Context, request client.Request) client.Request {
	place := r.place(ctx)
	request.Parent, request.Attempt, request.Branch = r.CallID, place.Attempt, place.Branch
	request.Delay = notNegative(request.Delay)
	return request
}

// callKey is the idempotency key of a call. A function's journal recognises a call that is asked for again.
// A handler has no journal, so its key must be the same on every run.
func (r *run) callKey(ctx context.Context, request client.Request) (string, error) {
	if r.CallID != "" {
		return rand.Text(), nil
	}
	request.Delay, request.At = 0, time.Time{}
	return r.key(ctx, "call", request)
}

func (r *run) call(ctx context.Context, request client.Request, result any) error {
	call, err := r.requestCall(ctx, request, r.api.Call)
	if err == nil && !call.Ended() {
		call, err = r.api.AwaitCall(ctx, call.ID)
	}
	if err != nil {
		return err
	}
	return decodeChild(call, result)
}

func decodeChild(call client.Call, result any) error {
	if call.Error != nil {
		// The child has had its attempts, and another of the parent's would get the same answer.
		call.Error.Retryable = false
	}
	return call.Decode(result)
}

func errInCall(request client.Request, err error) error {
	return fmt.Errorf("%s: %w", cmp.Or(request.Target, request.Capability+"."+request.Function), err)
}

// Send sends a payload to an agent, once however often the function or the handler runs.
func Send(ctx context.Context, to string, payload any) error {
	_, err := Publish(ctx, client.Message{To: to, Payload: payload})
	return err
}

// Publish is Send for any kind of message.
func Publish(ctx context.Context, m client.Message) (client.Sent, error) {
	r, ok := runOf(ctx)
	if !ok {
		return client.Sent{}, errOutside
	}
	m.TraceParent = cmp.Or(m.TraceParent, r.event.TraceParent)
	if r.CallID == "" {
		m.CausationID = cmp.Or(m.CausationID, r.event.ID)
		m.CorrelationID = cmp.Or(m.CorrelationID, r.event.CorrelationID)
	}
	// A later run may work out another time for the same message.
	m.Delay = notNegative(m.Delay)
	content := m
	content.Delay, content.At = 0, time.Time{}
	key, err := r.key(ctx, "send", content)
	if err != nil {
		return client.Sent{}, err
	}
	return recorded(ctx, r, "message", key, func(ctx context.Context) (client.Sent, error) {
		return r.api.Send(client.WithKey(ctx, key), m)
	})
}

// Note adds a line to the call's record.
func Note(ctx context.Context, message string) error { return note(ctx, client.Note{Message: message}) }

// Progress says how far the work has got, from 0 to 100.
func Progress(ctx context.Context, percent float64) error {
	return note(ctx, client.Note{Progress: &percent})
}

func note(ctx context.Context, n client.Note) error {
	r, ok := callOf(ctx)
	if !ok {
		return errOutside
	}
	n.Attempt = r.Attempt
	return r.api.Note(ctx, r.CallID, n)
}

// Pause asks a person, and waits for up to three days. The call's timeout stands still meanwhile. A no is not an error.
func Pause(ctx context.Context, question string, details any) (client.Approval, error) {
	r, ok := callOf(ctx)
	if !ok {
		return client.Approval{}, errOutside
	}
	q := client.Question{Attempt: r.Attempt, Branch: branchOf(ctx), Question: question, Details: details}
	asked, err := whileHeld(client.WithKey(ctx, rand.Text()), r, func(ctx context.Context) (client.Approval, error) {
		return r.api.Pause(ctx, r.CallID, q)
	})
	if err != nil || asked.Status != "pending" {
		return asked, err
	}
	defer r.waiting(ctx)()
	return r.api.AwaitApproval(ctx, asked.ID)
}
