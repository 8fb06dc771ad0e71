package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	giveCallCredit = `{"command":"credit","body":{"calls":%d}}`
	callPath       = "/v1/calls?wait=60s"
	beforeInput    = `{"target":"worker.echo","input":`
)

func echoRequest(caller, number int) []byte {
	return fmt.Appendf(nil, "%s%s}", beforeInput, payload(caller, number))
}

func compareCalls(ctx context.Context, s settings) error {
	return comparison{fmt.Sprintf("Calls, %s", s.load), perSecond, s.load, []contender{
		againstEmpty(callPath, echoRequest),
		{"Parley embedded, echo worker on WebSocket", echoCalls(s.binary)},
	}}.run(ctx, s.rounds)
}

func echoCalls(binary string) trial {
	return func(ctx context.Context, dir string, load workload) (figures, error) {
		p, err := serveParley(ctx, binary, dir)
		if err != nil {
			return nil, err
		}
		defer p.stop()
		return p.echoRate(ctx, load)
	}
}

func (p parley) echoRate(ctx context.Context, load workload) (figures, error) {
	worker, err := parleySocket{p}.dial(ctx, "worker", &http.Client{Transport: &http.Transport{DialContext: dialJoined}})
	if err != nil {
		return nil, err
	}
	concurrency := 2 * load.senders
	if err := worker.declareEcho(ctx, concurrency); err != nil {
		return nil, err
	}
	callers := make([]connection, load.senders)
	for i := range callers {
		if callers[i], err = p.register(ctx, senderID(i)); err != nil {
			return nil, err
		}
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() { stop(worker.echo(ctx, concurrency)) }()
	return load.requestRate(ctx, echoRequest, func(ctx context.Context, caller, _ int, body []byte) error {
		answer, err := callers[caller].call(ctx, http.MethodPost, callPath, body)
		if err != nil {
			return err
		}
		return checkEcho(body[len(beforeInput):len(body)-1], answer)
	}, nil)
}

func (s socket) declareEcho(ctx context.Context, concurrency int) error {
	if err := s.write(ctx, `{"command":"register","id":1,"body":{"functions":[{"name":"echo"}]}}`); err != nil {
		return err
	}
	if _, err := s.read(ctx); err != nil {
		return err
	}
	return s.write(ctx, giveCallCredit, concurrency)
}

// echo answers each call with its input, and gives credit back half of its concurrency at a time.
func (s socket) echo(ctx context.Context, concurrency int) error {
	batch := max(1, concurrency/2)
	for answered := 1; ; answered++ {
		_, data, err := s.Read(context.WithoutCancel(ctx))
		if err != nil {
			return err
		}
		var offer struct {
			Event struct {
				Data struct {
					CallID string         `json:"call_id"`
					Input  jsontext.Value `json:"input"`
				} `json:"data"`
			} `json:"event"`
		}
		if err := json.Unmarshal(data, &offer); err != nil || offer.Event.Data.CallID == "" {
			return fmt.Errorf("the worker got no call: %.200s", data)
		}
		err = s.write(ctx, `{"command":"calls.result","body":{"call_id":%q,"result":%s}}`, offer.Event.Data.CallID, offer.Event.Data.Input)
		if err != nil {
			return err
		}
		if answered%batch != 0 {
			continue
		}
		err = s.write(ctx, giveCallCredit, batch)
		if err != nil {
			return err
		}
	}
}

func checkEcho(input, answer []byte) error {
	var call struct {
		Result jsontext.Value `json:"result"`
	}
	if err := json.Unmarshal(answer, &call); err != nil || !bytes.Equal(call.Result, input) {
		return fmt.Errorf("a call did not give its input back: %.200s", answer)
	}
	return nil
}
