// Command modelagent asks a model as its input says, for the scenarios of ai_test.go. agent.py and agent.mjs do the same.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/parley/parley/sdk/go/agent"
	"github.com/parley/parley/sdk/go/ai"
	"github.com/parley/parley/sdk/go/ai/anthropic"
	"github.com/parley/parley/sdk/go/ai/openai"
	"github.com/parley/parley/sdk/go/client"
)

type task struct {
	Model  string
	Shape  string
	Tools  []string
	Stream bool
	Again  bool
	// Grow gives each attempt a higher limit of tokens.
	Grow    bool
	Options struct {
		System         string
		History        []ai.Message
		Temperature    *float64
		Extra          map[string]any
		MaxTokens      *int64 `json:"max_tokens"`
		MaxTurns       *int   `json:"max_turns"`
		MaxTotalTokens *int64 `json:"max_total_tokens"`
	}
}

type about struct {
	Charge string `json:"charge"`
}

type numbers struct {
	ID     int64       `json:"id"`
	Amount json.Number `json:"amount"`
}

// claim is a payment that names its deed.
type claim payment

func (c claim) Once() string { return c.Charge }

var settle = agent.Protect(agent.Tool{Name: "stripe", Action: "settle"}, func(ctx context.Context, c claim) (string, error) {
	switch c.Why {
	case "closed":
		return "", agent.DidNotAct(errors.New("the bank is closed"))
	case "hang":
		return hang(ctx, c.Charge)
	}
	return "paid", tell(ctx, "pay", c.Charge)
})

// double pays twice on purpose, in each of the ways to wait for a call.
func double(ctx context.Context, p payment) (string, error) {
	if _, err := agent.Call[string](ctx, "shop.transfer", p); err != nil {
		return "", err
	}
	return agent.CallWithOutput[string](ctx, "shop.transfer", p, func(client.Output) error { return nil })
}

var local = map[string]ai.Tool{
	"refund": ai.Func("refund", "Pays back.", refund),
	"double": ai.Func("double", "", double),
	"settle": ai.Func("settle", "", settle),
	"hang":   ai.Func("hang", "", func(ctx context.Context, in about) (string, error) { return hang(ctx, in.Charge) }),
	"digits": ai.Func("digits", "", func(_ context.Context, n numbers) (string, error) { return fmt.Sprint(n.ID, " ", n.Amount), nil }),
	"look": ai.Func("look", "", func(ctx context.Context, in about) (about, error) {
		switch in.Charge {
		case "unknown":
			return in, ai.ToolError("there is no such charge")
		case "broken":
			return in, errors.New("the database is gone")
		}
		return in, tell(ctx, "look", in.Charge)
	}),
}

func (t task) options() []ai.Option {
	o := t.Options
	options := []ai.Option{ai.System(o.System), ai.History(o.History...), ai.Extra(o.Extra)}
	options = with(options, ai.Temperature, o.Temperature)
	options = with(options, ai.MaxTokens, o.MaxTokens)
	options = with(options, ai.MaxTurns, o.MaxTurns)
	options = with(options, ai.MaxTotalTokens, o.MaxTotalTokens)
	for _, name := range t.Tools {
		switch where, target, _ := strings.Cut(name, " "); where {
		case "mesh":
			options = append(options, ai.Tools(ai.Mesh(target)))
		case "gateway":
			options = append(options, ai.Tools(ai.Gateway(target)))
		default:
			options = append(options, ai.Tools(local[name]))
		}
	}
	return options
}

func with[T any](options []ai.Option, option func(T) ai.Option, value *T) []ai.Option {
	if value == nil {
		return options
	}
	return append(options, option(*value))
}

func ask(ctx context.Context, input json.RawMessage) (_ any, err error) {
	var t task
	if err := json.Unmarshal(input, &t); err != nil {
		return nil, err
	}
	provider, name, _ := strings.Cut(t.Model, "/")
	model := map[string]ai.Model{"openai": openai.Model(name), "anthropic": anthropic.Model(name)}[provider]
	options, pieces := t.options(), []string{}
	if t.Stream {
		options = append(options, ai.OnText(func(text string) { pieces = append(pieces, text) }))
	}
	if t.Grow {
		options = append(options, ai.MaxTokens(int64(agent.InfoOf(ctx).Attempt)))
	}
	var answer any
	switch t.Shape {
	case "verdict":
		answer, err = ai.Ask[verdict](ctx, model, "Well?", options...)
	case "list":
		answer, err = ai.Ask[[]int](ctx, model, "Well?", options...)
	case "map":
		answer, err = ai.Ask[map[string]int](ctx, model, "Well?", options...)
	case "twice":
		first, errFirst := ai.Text(ctx, model, "Well?")
		second, errSecond := ai.Text(ctx, model, "Well?")
		answer, err = first != second, errors.Join(errFirst, errSecond)
	default:
		answer, err = ai.Text(ctx, model, "Well?", options...)
	}
	if t.Again && agent.InfoOf(ctx).Attempt == 1 {
		return nil, agent.Retryable(errors.New("once more"))
	}
	return map[string]any{"answer": answer, "pieces": pieces}, err
}

func main() {
	a := newAgent()
	agent.Reasoner(a, "ask", ask)
	failed := map[string]bool{}
	a.OnMessage = func(ctx context.Context, e client.Event) error {
		var input json.RawMessage
		if err := e.Decode(&input); err != nil {
			return err
		}
		if _, err := ask(ctx, input); err != nil {
			return err
		}
		if !failed[e.ID] {
			failed[e.ID] = true
			return errors.New("once more")
		}
		return tell(ctx, "handled", "go")
	}
	a.Main()
}
