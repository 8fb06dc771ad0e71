// Package exchange holds the rules for one paid request to a model: what it reserves, and what it used.
package exchange

import (
	"cmp"
	"slices"

	"github.com/parley/parley/domain/budget"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

// Streams has one stream for each exchange.
var Streams = event.Category{Name: "exchange", Facts: []event.Fact{Begun{}, Reported{}, budget.Billed{}}}

const (
	maxModelBytes = 200
	maxCount      = 1_000_000_000
)

// Opening asks for leave to send one request to a model.
type Opening struct {
	Model       string `json:"model"`
	MaxTokens   int64  `json:"max_tokens" doc:"The most that the model is allowed to write."`
	PromptBytes int64  `json:"prompt_bytes" doc:"The size of all that the model is sent."`
	CallID      string `json:"call_id,omitzero" doc:"The call that the agent is working on."`
	call.Place
}

// Check refuses an opening that is wrong in any state.
func (o Opening) Check() error {
	if o.Model == "" {
		return fault.InvalidField.At("model", "is required")
	}
	if o.CallID != "" {
		if err := call.CheckID("call_id", o.CallID); err != nil {
			return err
		}
	}
	return fault.First(
		event.CheckLine("model", o.Model, maxModelBytes),
		checkCount("max_tokens", &o.MaxTokens),
		checkCount("prompt_bytes", &o.PromptBytes),
		o.Place.Check(),
	)
}

// CheckBounded refuses an opening that a budget could not hold to its limit.
func (o Opening) CheckBounded() error {
	switch {
	case o.MaxTokens == 0:
		return fault.InvalidField.At("max_tokens", "must be at least 1, since a budget counts the tokens")
	case o.PromptBytes == 0:
		return fault.InvalidField.At("prompt_bytes", "must be at least 1, since a budget counts the tokens")
	default:
		return nil
	}
}

// Reserve is the most that the request is expected to use. A token of text is at least a byte long.
func (o Opening) Reserve() int64 { return o.MaxTokens + o.PromptBytes }

func checkCount(field string, count *int64) error {
	switch {
	case count == nil:
		return fault.InvalidField.At(field, "is required")
	case *count < 0 || *count > maxCount:
		return fault.InvalidField.At(field, "must be from 0 to %d", maxCount)
	default:
		return nil
	}
}

// Usage is what the provider says that a request used.
type Usage struct {
	Model        string `json:"model,omitzero" doc:"The model that answered. By default the one that was asked."`
	InputTokens  *int64 `json:"input_tokens" nullable:"false"`
	OutputTokens *int64 `json:"output_tokens" nullable:"false"`
}

// Begun lets an agent send its request.
type Begun struct {
	ExchangeID string `json:"exchange_id"`
	AgentID    string `json:"agent_id"`
	CallID     string `json:"call_id,omitzero"`
	Attempt    int    `json:"attempt,omitzero"`
	Branch     string `json:"branch,omitzero"`
	Model      string `json:"model"`
	Reserved   int64  `json:"reserved_tokens"`
}

// Reported records its usage.
type Reported struct {
	ExchangeID   string `json:"exchange_id"`
	Model        string `json:"model"`
	InputTokens  int64  `json:"input_tokens"`
	OutputTokens int64  `json:"output_tokens"`
}

func (f Begun) Header() event.Envelope {
	return event.Envelope{Type: "parley.exchange.begun.v1", Subject: f.ExchangeID}
}

func (f Reported) Header() event.Envelope {
	return event.Envelope{Type: "parley.exchange.reported.v1", Subject: f.ExchangeID}
}

// Exchange is one request to a model, and what became of it.
type Exchange struct {
	Begun    Begun
	Reported Reported
	Tab      budget.Tab
	// Request is the digest of the request that began it, if that had an idempotency key.
	Request string
}

// Exists reports whether it has begun.
func (x Exchange) Exists() bool { return x.Begun.ExchangeID != "" }

// Finished reports whether nothing will follow in its stream.
func (x Exchange) Finished() bool { return x.Reported.ExchangeID != "" }

// Used returns its tokens, and false until they are reported.
func (x Exchange) Used() (budget.Amount, bool) {
	return budget.Count(x.Reported.InputTokens + x.Reported.OutputTokens), x.Finished()
}

// Evolve applies one event.
func (x Exchange) Evolve(e event.Event) Exchange {
	switch fact := e.Fact.(type) {
	case Begun:
		x.Begun, x.Request = fact, e.Digest
	case Reported:
		x.Reported = fact
	case budget.Billed:
		x.Tab = fact.Tab
	}
	return x
}

// Spender is the exchange with that id, as accounts know it.
func Spender(id string) budget.Spender { return budget.Spender{Kind: budget.ByExchange, SpenderID: id} }

// Begin starts the exchange if its claims are paid, and otherwise returns no facts.
func (x Exchange) Begin(id, agent string, o Opening, claims []budget.Claim, paid []budget.Charge) []event.Fact {
	billed, unpaid := x.Tab.Bill(Spender(id), claims, paid)
	if x.Exists() || len(unpaid) > 0 {
		return nil
	}
	return append([]event.Fact{Begun{id, agent, o.CallID, o.Attempt, o.Branch, o.Model, o.Reserve()}}, billed...)
}

// Abandon voids a charge that the exchange has not begun with. It can still begin, with a new one.
func (x Exchange) Abandon(id string, charge budget.Charge) []event.Fact {
	if x.Tab.Voids(charge) || slices.Contains(x.Tab.Charges, charge) {
		return nil
	}
	return []event.Fact{x.Tab.Next(Spender(id), x.Tab.Charges)}
}

// Unknown is the refusal for an id that names no exchange of the caller's.
func Unknown() error { return fault.NotFound.At("id", "there is no such exchange") }

// Report decides on the usage, however late it comes. The same again changes nothing.
func (x Exchange) Report(agent string, u Usage) ([]event.Fact, error) {
	err := fault.First(
		event.CheckLine("model", u.Model, maxModelBytes),
		checkCount("input_tokens", u.InputTokens),
		checkCount("output_tokens", u.OutputTokens),
	)
	if err != nil {
		return nil, err
	}
	reported := Reported{x.Begun.ExchangeID, cmp.Or(u.Model, x.Begun.Model), *u.InputTokens, *u.OutputTokens}
	switch {
	case !x.Exists() || x.Begun.AgentID != agent:
		return nil, Unknown()
	case !x.Finished():
		return []event.Fact{reported}, nil
	case x.Reported == reported:
		return nil, nil
	default:
		return nil, fault.AlreadyAnswered.New("the exchange has reported another usage already; begin a new one for each request to the model")
	}
}
