package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/parley/parley/sdk/go/client"
	"github.com/parley/parley/sdk/go/internal/schema"
	"github.com/parley/parley/sdk/go/internal/wire"
)

// Router is where functions are declared: an Agent, or a part of one.
type Router interface {
	route() (a *Agent, prefix string)
}

func (a *Agent) route() (*Agent, string) { return a, "" }

type prefixed struct {
	parent Router
	prefix string
}

func (p prefixed) route() (*Agent, string) {
	a, outer := p.parent.route()
	return a, outer + p.prefix + "_"
}

// Prefix returns a router whose functions are named <prefix>_<name>.
func Prefix(parent Router, prefix string) Router { return prefixed{parent, prefix} }

type function struct {
	client.Function
	triggers  []client.Trigger
	transform func(event json.RawMessage) (any, error)
	invoke    func(ctx context.Context, input json.RawMessage) (any, error)
}

// Option says more about a function.
type Option func(*function)

// Describe tells whoever chooses a function what it is for.
func Describe(description string) Option { return func(f *function) { f.Description = description } }

// Consent is the least that a call must have: read, execute or admin.
func Consent(level string) Option { return func(f *function) { f.Consent = level } }

// On calls the function for each delivery of a webhook or a schedule. Its input is then the provider's payload.
func On(trigger client.Trigger) Option {
	return func(f *function) {
		trigger.Target = f.Name
		f.triggers = append(f.triggers, trigger)
	}
}

// Direct says that a function with a trigger also serves agents that call it themselves. Without it, their calls are trusted no more than the trigger.
func Direct() Option { return func(f *function) { f.Direct = true } }

// Retry gives the function's calls another attempt after any error, as the policy says.
func Retry(policy client.RetryPolicy) Option { return func(f *function) { f.Retry = &policy } }

// Limit bounds the function's concurrency and rate across all replicas. It can have one limit without a Key, and one with.
func Limit(limit client.Limit) Option {
	return func(f *function) { f.Limits = append(f.Limits, limit) }
}

// Transform turns a trigger's payload into the function's input. A direct call's input does not pass through it.
func Transform[Payload, In any](transform func(Payload) (In, error)) Option {
	return func(f *function) {
		f.transform = func(event json.RawMessage) (any, error) {
			payload, err := wire.As[Payload](event)
			if err != nil {
				return nil, err
			}
			return transform(payload)
		}
	}
}

// Reasoner declares a function that uses a model's judgement. Its schemas are derived from In and Out.
func Reasoner[In, Out any](r Router, name string, run func(context.Context, In) (Out, error), options ...Option) {
	declare(r, "reasoner", name, run, options)
}

// Skill is Reasoner for plain code.
func Skill[In, Out any](r Router, name string, run func(context.Context, In) (Out, error), options ...Option) {
	declare(r, "skill", name, run, options)
}

func declare[In, Out any](r Router, kind, name string, run func(context.Context, In) (Out, error), options []Option) {
	a, prefix := r.route()
	f := &function{Function: client.Function{Name: prefix + name, Kind: kind}}
	if err := deriveSchemas[In, Out](&f.Function); err != nil {
		a.errDeclare = errors.Join(a.errDeclare, fmt.Errorf("the function %s: %w", f.Name, err))
	}
	f.invoke = func(ctx context.Context, input json.RawMessage) (any, error) {
		in, err := wire.As[In](input)
		if err != nil {
			return nil, &client.Failure{Code: "invalid_input", Message: err.Error()}
		}
		return run(ctx, in)
	}
	for _, option := range options {
		option(f)
	}
	a.functions = append(a.functions, f)
}

func deriveSchemas[In, Out any](f *client.Function) (err error) {
	f.InputSchema, err = schemaOf[In]()
	if err != nil {
		return err
	}
	f.OutputSchema, err = schemaOf[Out]()
	return err
}

// schemaOf returns nil for a type that any value fits.
func schemaOf[T any]() (json.RawMessage, error) {
	derived, err := schema.For[T]()
	if err != nil {
		return nil, err
	}
	encoded, err := wire.Encode(derived)
	if err != nil {
		return nil, err
	}
	if string(encoded) == "true" {
		return nil, nil
	}
	return encoded, nil
}

// Delivery is what started a function, if a trigger did.
type Delivery struct {
	TriggerID      string    `json:"trigger_id"`
	Source         string    `json:"source"`
	EventType      string    `json:"event_type"`
	EventID        string    `json:"event_id"`
	IdempotencyKey string    `json:"idempotency_key"`
	ReceivedAt     time.Time `json:"received_at"`
	CredentialID   string    `json:"vc_id"`
	// Shop is the domain of the shop, in a delivery from Shopify.
	Shop string `json:"shop"`
	// Test says that it is a sample, and not the provider's.
	Test bool `json:"test"`
}

// unwrap takes the provider's payload out of a trigger's input, and notes the delivery in info.
// It goes by who called, so that no agent's input can pose as a delivery.
func (f *function) unwrap(info *Info, input json.RawMessage) (json.RawMessage, error) {
	if !strings.HasPrefix(info.Caller, "trigger:") {
		return input, nil
	}
	envelope, err := wire.As[struct {
		Event json.RawMessage `json:"event"`
		Meta  *Delivery       `json:"_meta"`
	}](input)
	if err != nil {
		return nil, err
	}
	info.Delivery = envelope.Meta
	if f.transform == nil {
		return envelope.Event, nil
	}
	transformed, err := f.transform(envelope.Event)
	if err != nil {
		return nil, err
	}
	return wire.Encode(transformed)
}
