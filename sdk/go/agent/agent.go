// Package agent turns plain functions into a durable, guarded agent.
//
//	a := agent.New("greeter")
//	agent.Skill(a, "hello", func(ctx context.Context, name string) (string, error) {
//		return "Hello, " + name, nil
//	})
//	a.Main()
//
// A function can run more than once. What it does through Call, Send, Pause,
// Step, Memory and Protect is recorded, so that a later run does not do it again.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/parley/parley/sdk/go/client"
)

const (
	defaultConcurrency  = 16
	defaultClaimTTL     = 15 * time.Second
	defaultDrainTimeout = 20 * time.Second
	reconnectPause      = time.Second
	// shutdownTimeout bounds each request that is made while the agent stops.
	shutdownTimeout = 2 * time.Second
)

// Agent is a set of functions and handlers under one id. Set its fields before it runs.
type Agent struct {
	ID           string
	Capabilities []string
	// Client registers the agent. Its token is a key that may do that, or the agent's own. By default it is client.FromEnv().
	Client *client.Client
	// AMQP makes Run take its mail from RabbitMQ, and Inbox over a WebSocket. With neither, an agent
	// stays on the transport that it has, and a new one uses a WebSocket.
	AMQP, Inbox bool
	// OnMessage gets each message and signal, in order and at least once. Replicas take turns. If it fails or panics it runs again,
	// for some minutes, and the message is then parked as a dead letter. An error that comes of an outage of Parley or of a freeze
	// does not count. Without it, the agent's mail is kept.
	OnMessage func(context.Context, client.Event) error
	// Signals are those of arrival, departure, offline and online that OnMessage should get.
	Signals []string
	// Profile answers other agents' preference queries.
	Profile *client.Profile
	// Concurrency is how many functions run at once, not counting those that have waited for a call or a person: 16 by default.
	Concurrency int
	// ClaimTTL is how soon after the process dies its calls are offered again: 15 s by default.
	ClaimTTL time.Duration
	// DrainTimeout is how long Run lets functions finish once its context has ended: 20 s by default.
	DrainTimeout time.Duration
	// Logger is slog.Default() if it is nil.
	Logger *slog.Logger

	functions []*function
	// errDeclare is what was wrong with the declarations of functions. Run returns it.
	errDeclare error
}

// New returns an agent that has no functions yet.
func New(id string, capabilities ...string) *Agent { return &Agent{ID: id, Capabilities: capabilities} }

// Main is Run for a program that is nothing else: it runs until it is interrupted, and exits if it fails.
func (a *Agent) Main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	if err := a.Run(ctx); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", a.ID, err)
		os.Exit(1)
	}
}

// Run registers the agent and serves until ctx ends, through restarts of the server. It then takes no more work,
// lets what is running finish, and gives back the calls that wait for a person. The agent stays registered,
// so calls to it wait for its return.
func (a *Agent) Run(ctx context.Context) error {
	var transport string
	switch {
	case a.AMQP && a.Inbox:
		return errors.New("set AMQP or Inbox, not both")
	case a.AMQP:
		transport = "amqp"
	case a.Inbox:
		transport = "inbox"
	}
	s, err := a.register(ctx, transport, "")
	if err != nil {
		return unlessStopped(ctx, err)
	}
	if s.Transport == "push" {
		s.revokeToken(ctx)
		return fmt.Errorf("the calls of %s are pushed to an endpoint; set Inbox or AMQP to have them come here", a.ID)
	}
	var abandon context.CancelFunc
	s.work, abandon = context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	s.log.Info("serving", "url", s.api.URL)

	serving, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	context.AfterFunc(serving, func() { time.AfterFunc(cmp.Or(a.DrainTimeout, defaultDrainTimeout), abandon) })
	s.running.Go(func() { stop(s.sendHeartbeats(serving)) })
	s.serve(serving)

	s.drain()
	s.revokeToken(ctx)
	return unlessStopped(ctx, context.Cause(serving))
}

// unlessStopped drops an error once the agent has been told to stop, which is no failure.
func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil //nolint:nilerr // As above.
	}
	return err
}
