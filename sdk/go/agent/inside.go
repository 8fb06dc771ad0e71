package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/domain/canon"
	"github.com/parley/parley/sdk/go/client"
	"github.com/parley/parley/sdk/go/internal/wire"
)

const fanOutWidth = 64

var errOutside = errors.New("this needs the context that an agent gave to one of its functions")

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

// run is one attempt at a call, or the handling of one message.
type run struct {
	*session
	Info
	event client.Event
	// yield lets another call begin, or functions that wait for their children could leave those no room.
	yield func()

	mu   sync.Mutex
	seen map[string]int
	// steps has the key of each step that is under way or done.
	steps sync.Map
}

type (
	runInContext  struct{}
	stepInContext struct{}
)

func runOf(ctx context.Context) (*run, error) {
	if r, ok := ctx.Value(runInContext{}).(*run); ok {
		return r, nil
	}
	return nil, errOutside
}

// callOf is runOf for what a handler of messages cannot do.
func callOf(ctx context.Context) (*run, error) {
	r, err := runOf(ctx)
	if err == nil && r.CallID == "" {
		err = errOutside
	}
	return r, err
}

// identify names an effect by what it is and the step that it is in. So a later run finds it
// again, whichever steps it skips and in whatever order its goroutines get there.
func (r *run) identify(ctx context.Context, kind string, content ...any) (string, error) {
	step, _ := ctx.Value(stepInContext{}).(string)
	encoded, err := wire.Encode(content)
	if err != nil {
		return "", err
	}
	form, err := canon.Form(encoded)
	return fmt.Sprintf("%.100s:%.32s", kind, canon.Sum(slices.Concat([]byte(cmp.Or(r.CallID, r.event.Cursor())+"\n"+step+"\n"+kind+"\n"), form))), err
}

// key is for an effect that a run may ask for several times, and adds how often it has.
func (r *run) key(ctx context.Context, kind string, content ...any) (string, error) {
	name, err := r.identify(ctx, kind, content...)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.seen == nil {
		r.seen = map[string]int{}
	}
	r.seen[name]++
	return name + ":" + strconv.Itoa(r.seen[name]), err
}

// InfoOf returns the zero Info outside a function.
func InfoOf(ctx context.Context) Info {
	if r, err := runOf(ctx); err == nil {
		return r.Info
	}
	return Info{}
}

// Client returns the agent's own client, for what this package has no function for. It is nil outside a function or a handler.
func Client(ctx context.Context) *client.Client {
	if r, err := runOf(ctx); err == nil {
		return r.api
	}
	return nil
}

// Memory returns a scope: global, agent, or the session or the tree of the running call. It panics outside a function or a handler.
func Memory(ctx context.Context, scope string) client.Memory {
	r, err := runOf(ctx)
	switch {
	case err != nil:
		panic(err)
	case scope == "session":
		scope += ":" + r.Session
	case scope == "tree":
		scope += ":" + r.CallID
	}
	return r.api.Memory(scope)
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
	r, err := runOf(ctx)
	if err != nil {
		return nil, err
	}
	r.yield()
	results := make([]Out, len(requests))
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(fanOutWidth)
	for i, request := range requests {
		key, unfit := r.key(ctx, "call", request)
		request.Parent = r.CallID
		calls.Go(func() error {
			var call client.Call
			err := unfit
			if err == nil {
				call, err = r.api.Call(client.WithKey(ctx, key), request)
			}
			if err == nil && call.Error != nil && call.Status != "succeeded" {
				// The child has had its attempts, and another of the parent's would get the same answer.
				call.Error.Retryable = false
			}
			if err = cmp.Or(err, call.Decode(&results[i])); err != nil {
				return fmt.Errorf("%s: %w", cmp.Or(request.Target, request.Capability+"."+request.Function), err)
			}
			return nil
		})
	}
	return results, calls.Wait()
}

// Send sends a payload to an agent, once however often the function or the handler runs.
func Send(ctx context.Context, to string, payload any) error {
	_, err := Publish(ctx, client.Message{To: to, Payload: payload})
	return err
}

// Publish is Send for any kind of message.
func Publish(ctx context.Context, m client.Message) (client.Sent, error) {
	r, err := runOf(ctx)
	if err != nil {
		return client.Sent{}, err
	}
	if m.TraceParent = cmp.Or(m.TraceParent, r.event.TraceParent); r.CallID == "" {
		m.CausationID, m.CorrelationID = cmp.Or(m.CausationID, r.event.ID), cmp.Or(m.CorrelationID, r.event.CorrelationID)
	}
	key, err := r.key(ctx, "send", m)
	if err != nil {
		return client.Sent{}, err
	}
	return r.api.Send(client.WithKey(ctx, key), m)
}

// Note adds a line to the call's record.
func Note(ctx context.Context, message string) error { return note(ctx, client.Note{Message: message}) }

// Progress says how far the work has got, from 0 to 100.
func Progress(ctx context.Context, percent float64) error {
	return note(ctx, client.Note{Progress: &percent})
}

func note(ctx context.Context, n client.Note) error {
	r, err := callOf(ctx)
	if err != nil {
		return err
	}
	n.Attempt = r.Attempt
	return r.api.Note(ctx, r.CallID, n)
}

// Pause asks a person, and waits for up to three days. The call's timeout stands still meanwhile. A no is not an error.
func Pause(ctx context.Context, question string, details any) (client.Approval, error) {
	r, err := callOf(ctx)
	if err != nil {
		return client.Approval{}, err
	}
	key, err := r.key(ctx, "pause", question, details)
	if err != nil {
		return client.Approval{}, err
	}
	r.yield()
	asked, err := r.api.Pause(client.WithKey(ctx, key), r.CallID, client.Question{Attempt: r.Attempt, Question: question, Details: details})
	if err != nil {
		return asked, err
	}
	return r.api.AwaitApproval(ctx, asked.ID)
}

// Step does some work and records its result, or returns what an earlier run recorded. The name
// must differ from those of the steps beside it, and work must use the context that it is given.
// An error is not recorded. Outside a call it just does the work.
func Step[T any](ctx context.Context, name string, work func(context.Context) (T, error)) (T, error) {
	r, outside := callOf(ctx)
	if outside != nil {
		return work(ctx)
	}
	key, err := r.identify(ctx, name)
	if err != nil {
		return *new(T), err
	}
	if _, taken := r.steps.LoadOrStore(key, nil); taken {
		return *new(T), fmt.Errorf("there is a step %q already; give each a name of its own", name)
	}
	result, err := recorded(ctx, r, key, work)
	if err != nil {
		r.steps.Delete(key)
	}
	return result, err
}

// RepeatableStep is Step for work whose name says all that is asked, such as a prompt. Several may
// share that name, since it does no harm if they get each other's results in a later run.
func RepeatableStep[T any](ctx context.Context, name string, work func(context.Context) (T, error)) (T, error) {
	r, outside := callOf(ctx)
	if outside != nil {
		return work(ctx)
	}
	key, err := r.key(ctx, name)
	if err != nil {
		return *new(T), err
	}
	return recorded(ctx, r, key, work)
}

func recorded[T any](ctx context.Context, r *run, key string, work func(context.Context) (T, error)) (result T, err error) {
	var stored json.RawMessage
	if stored, err = r.api.Step(ctx, r.CallID, key); err == nil && stored == nil {
		if result, err = work(context.WithValue(ctx, stepInContext{}, key)); err == nil {
			stored, err = wire.Encode(result)
		}
		if err == nil {
			stored, err = r.api.RecordStep(ctx, r.CallID, key, stored)
		}
	}
	if err != nil {
		return result, err
	}
	// The first run gets what a later one would.
	return wire.As[T](stored)
}
