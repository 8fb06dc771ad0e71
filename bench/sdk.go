package main

import (
	"context"
	"fmt"
	"log/slog"
	"sync"

	"github.com/parley/parley/sdk/go/agent"
	"github.com/parley/parley/sdk/go/client"
)

// sdkTrial has a server with nothing but its defaults.
type sdkTrial func(ctx context.Context, p parley, load workload) (figures, error)

func withDefaults(binary string, measure sdkTrial, flags ...string) trial {
	return func(ctx context.Context, dir string, load workload) (figures, error) {
		p, err := serveWithDefaults(ctx, binary, dir, flags...)
		if err != nil {
			return nil, err
		}
		defer p.stop()
		return measure(ctx, p, load)
	}
}

func (p parley) admin() *client.Client { return &client.Client{URL: p.url, Token: p.adminToken} }

// enrol registers an agent, and returns its own client.
func (p parley) enrol(ctx context.Context, registration client.Registration) (*client.Client, error) {
	enrolment, err := p.admin().Register(ctx, registration)
	return p.admin().As(enrolment.Token), err
}

// host runs an agent in this process until stop is called.
func (p parley) host(ctx context.Context, a *agent.Agent) (stop func(), _ error) {
	a.Client, a.Logger = p.admin(), slog.New(slog.DiscardHandler)
	ctx, cancel := context.WithCancelCause(ctx)
	var running sync.WaitGroup
	running.Go(func() { cancel(a.Run(ctx)) })
	stop = func() {
		cancel(nil)
		running.Wait()
	}
	return stop, p.awaitAgent(ctx, a.ID)
}

func (p parley) awaitAgent(ctx context.Context, id string) error {
	return until(ctx, func() bool {
		_, err := client.Do[any](ctx, p.admin(), "GET", "/v1/agents/"+id, nil)
		return err == nil
	})
}

// awaitAcks returns once the reader's inbox is empty.
func (p parley) awaitAcks(ctx context.Context) error {
	return until(ctx, func() bool {
		mail, err := client.Do[struct{ Items []any }](ctx, p.admin(), "GET", "/v1/agents/"+readerID+"/inbox?limit=1", nil)
		return err == nil && len(mail.Items) == 0
	})
}

// text is a payload as a program has it, before it is JSON.
func text(payload []byte) string { return string(payload[1 : len(payload)-1]) }

func checkResult(got, input string) error {
	if got != input {
		return fmt.Errorf("a result is not its input: %.40s", got)
	}
	return nil
}
