package main

import (
	"context"
	"fmt"
	"net/http"

	"github.com/parley/parley/sdk/go/agent"
	"github.com/parley/parley/sdk/go/client"
)

const (
	workerID = "worker"
	// A call with steps is about as much work as messagesInACall messages.
	messagesInACall = 5
)

var stepNames = []string{"first", "second", "third"}

func compareSDKCalls(ctx context.Context, s settings) error {
	if s.restate != "" && !isOffline() {
		return runOffline(ctx, "sdk-calls")
	}
	load := workload{s.load.senders, max(1, s.load.each/messagesInACall), 1}
	contenders := []contender{
		{"Restate, Go SDK", restateCalls(s.restate)},
		{"Parley embedded, Go SDK", withDefaults(s.binary, goCalls)},
		{"Parley embedded, Python SDK", withDefaults(s.binary, s.pythonSDK().calls)},
		{"Parley embedded, TypeScript SDK", withDefaults(s.binary, s.typeScriptSDK().calls)},
		{"Parley embedded, Go SDK, uses of a protected tool", withDefaults(s.binary, goProtectedTool)},
	}
	if s.restate == "" {
		contenders = contenders[1:]
	}
	return comparison{fmt.Sprintf("Calls of three steps through an SDK, %s", load), perSecond, load, contenders}.run(ctx, s.rounds)
}

// echoRate times a function that gives its input back, after an untimed call from each caller.
func (w workload) echoRate(ctx context.Context, call func(ctx context.Context, input string) (string, error), finish func() error) (figures, error) {
	send := func(ctx context.Context, _, _ int, payload []byte) error {
		result, err := call(ctx, text(payload))
		if err != nil {
			return err
		}
		return checkResult(result, text(payload))
	}
	if _, err := (workload{w.senders, 1, 1}).requestRate(ctx, payload, send, nil); err != nil {
		return nil, err
	}
	return w.requestRate(ctx, payload, send, finish)
}

func goCalls(ctx context.Context, p parley, load workload) (figures, error) {
	caller, err := p.enrol(ctx, client.Registration{ID: "caller"})
	if err != nil {
		return nil, err
	}
	worker := agent.New(workerID)
	agent.Skill(worker, "steps", func(ctx context.Context, text string) (_ string, err error) {
		for _, name := range stepNames {
			text, err = agent.Step(ctx, name, func(context.Context) (string, error) { return text, nil })
			if err != nil {
				return "", err
			}
		}
		return text, nil
	})
	stop, err := p.host(ctx, worker)
	defer stop()
	if err != nil {
		return nil, err
	}
	return load.echoRate(ctx, func(ctx context.Context, input string) (result string, _ error) {
		call, err := caller.Call(ctx, client.Request{Target: workerID + ".steps", Input: input})
		if err != nil {
			return "", err
		}
		err = call.Decode(&result)
		return result, err
	}, nil)
}

type refund struct {
	Reason string `json:"reason"`
}

// goProtectedTool runs until each use has the receipts of its decision and of its outcome.
func goProtectedTool(ctx context.Context, p parley, load workload) (figures, error) {
	bot, err := p.enrol(ctx, client.Registration{ID: "bot"})
	if err != nil {
		return nil, err
	}
	admin := p.connect(ctx, p.adminToken)
	policy := fmt.Appendf(nil, `{"source":%q}`, `permit (principal, action, resource == ToolAction::"shop_refund");`)
	if _, err := admin.call(ctx, http.MethodPut, "/v1/policies/shop", policy); err != nil {
		return nil, err
	}
	tool := agent.Protect(agent.Tool{Name: "shop", Action: "refund", Client: bot}, func(_ context.Context, r refund) (string, error) {
		return r.Reason, nil
	})
	return load.echoRate(ctx, func(ctx context.Context, input string) (string, error) { return tool(ctx, refund{input}) },
		func() error { return awaitReceipts(ctx, admin, 2*(load.total()+load.senders)) })
}
