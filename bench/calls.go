package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"
)

const (
	serveEmptyArgument = "serve-empty"
	giveCallCredit     = `{"command":"credit","body":{"calls":%d}}`
)

// serveEmpty is the yardstick for calls: a net/http handler that does nothing.
func serveEmpty() error {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Println("http://" + listener.Addr().String())
	server := http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}), ReadHeaderTimeout: time.Minute}
	return server.Serve(listener)
}

func emptyHandler(ctx context.Context, _ string, load workload) (float64, error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	server, err := startProcess(ctx, nil, self, serveEmptyArgument)
	if err != nil {
		return 0, err
	}
	defer server.stop()
	callers := make([]connection, load.senders)
	for i := range callers {
		callers[i] = parley{process: server}.connect(ctx, "none")
	}
	return load.callRate(ctx, callers, func(_, _ []byte) error { return nil })
}

func echoCalls(binary string) trial {
	return func(ctx context.Context, dir string, load workload) (float64, error) {
		p, err := serveParley(ctx, binary, dir)
		if err != nil {
			return 0, err
		}
		defer p.stop()
		worker, err := parleySocket{p}.dial(ctx, "worker")
		if err != nil {
			return 0, err
		}
		concurrency := 2 * load.senders
		if err := worker.declareEcho(ctx, concurrency); err != nil {
			return 0, err
		}
		callers := make([]connection, load.senders)
		for i := range callers {
			if callers[i], err = p.register(ctx, senderID(i)); err != nil {
				return 0, err
			}
		}
		ctx, stop := context.WithCancelCause(ctx)
		defer stop(nil)
		go func() { stop(worker.echo(ctx, concurrency)) }()
		return load.callRate(ctx, callers, checkEcho)
	}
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
		_, data, err := s.Read(ctx)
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
		if err == nil && answered%batch == 0 {
			err = s.write(ctx, giveCallCredit, batch)
		}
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

// callRate times callers that each wait for one answer before the next request.
func (w workload) callRate(ctx context.Context, callers []connection, check func(input, answer []byte) error) (float64, error) {
	inputs := make([][][]byte, len(callers))
	for i := range inputs {
		for number := range w.each {
			inputs[i] = append(inputs[i], payload(i, number))
		}
	}
	began := time.Now()
	group, ctx := errgroup.WithContext(ctx)
	for i, caller := range callers {
		group.Go(func() error {
			for _, input := range inputs[i] {
				answer, err := caller.call(ctx, http.MethodPost, "/v1/calls?wait=60s", fmt.Appendf(nil, `{"target":"worker.echo","input":%s}`, input))
				if err = cmp.Or(err, check(input, answer)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	err := group.Wait()
	return float64(len(callers)*w.each) / time.Since(began).Seconds(), err
}
