package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/parley/parley/sdk/go/client"
)

// session is an agent once it has registered.
type session struct {
	*Agent
	client.Enrolment
	api   *client.Client
	log   *slog.Logger
	claim client.Claim
	// work is the context of functions and handlers. It ends DrainTimeout after the context of Run.
	work    context.Context //nolint:containedctx // It is the life of the session.
	running sync.WaitGroup
	// attempts has as its keys the *run of each call that is under way.
	attempts sync.Map
}

func (a *Agent) register(ctx context.Context, transport, endpoint string) (*session, error) {
	if a.errDeclare != nil {
		return nil, a.errDeclare
	}
	if a.Client == nil {
		a.Client = client.FromEnv()
	}
	registration := client.Registration{
		ID: a.ID, Capabilities: a.Capabilities, Signals: a.Signals, Transport: transport, Endpoint: endpoint,
		Journal: transport == "push",
		// An empty list removes the triggers of an earlier version, where nil would keep them.
		Triggers: []client.Trigger{},
	}
	served := make([]string, 0, len(a.functions))
	for _, f := range a.functions {
		registration.Functions = append(registration.Functions, f.Function)
		registration.Triggers = append(registration.Triggers, f.triggers...)
		served = append(served, f.Name)
	}
	log := cmp.Or(a.Logger, slog.Default()).With("agent", a.ID)

	// The first request is sent only once, so that a wrong URL is logged at once and not after a minute of retries.
	once := *a.Client
	once.Patience = client.NoRetries
	ctx = client.WithKey(ctx, rand.Text())
	enrolment, err := once.Register(ctx, registration)
	if client.Temporary(err) {
		log.Warn("waiting for Parley", "error", err)
		enrolment, err = a.Client.Register(ctx, registration)
	}
	if err != nil {
		return nil, fmt.Errorf("register: %w", err)
	}
	for _, trigger := range enrolment.Triggers {
		log.Info("trigger", "id", trigger.ID, "url", trigger.URL)
	}
	claim := client.Claim{TTL: client.Duration(cmp.Or(a.ClaimTTL, defaultClaimTTL)), Worker: workerName(), Journal: true, Functions: served}
	return &session{Agent: a, Enrolment: enrolment, api: a.Client.As(enrolment.Token), log: log, claim: claim}, nil
}

// serve takes work until ctx ends. Calls and mail have a connection each, so that neither ever waits for the other.
func (s *session) serve(ctx context.Context) {
	var loops sync.WaitGroup
	defer loops.Wait()
	if len(s.functions) > 0 {
		slots := make(chan struct{}, cmp.Or(s.Concurrency, defaultConcurrency))
		loops.Go(func() { s.stayConnected(ctx, func(ctx context.Context) error { return s.serveCalls(ctx, slots) }) })
	}
	if s.Enrolment.AMQP.Queue != "" {
		loops.Go(func() { s.stayConnected(ctx, s.serveQueue) })
	} else if s.OnMessage != nil {
		loops.Go(func() { s.stayConnected(ctx, s.serveInbox) })
	}
	if s.OnMessage == nil && s.Profile != nil {
		loops.Go(func() { s.stayConnected(ctx, s.serveQueries) })
	}
	<-ctx.Done()
}

// stayConnected connects again whenever a connection fails, until ctx ends.
func (s *session) stayConnected(ctx context.Context, connect func(context.Context) error) {
	var lastWarning time.Time
	for ctx.Err() == nil {
		err := connect(ctx)
		if ctx.Err() == nil && time.Since(lastWarning) > time.Minute {
			s.log.Warn("not connected; trying again every second", "error", err)
			lastWarning = time.Now()
		}
		sleep(ctx, reconnectPause)
	}
}

// sendHeartbeats returns an error once the agent has been shut out for good. It goes on through a freeze, which can be lifted.
func (s *session) sendHeartbeats(ctx context.Context) error {
	for ctx.Err() == nil {
		if err := s.api.HeartbeatOf(ctx, s.Enrolment); err != nil && !isOutage(err) {
			return err
		}
		sleep(ctx, time.Duration(s.HeartbeatInterval))
	}
	return nil
}

// workerName says where a claim was made, and is new each time.
func workerName() string {
	host, _ := os.Hostname() // The rest tells workers apart without it.
	return fmt.Sprintf("%.100s:%d:%.8s", host, os.Getpid(), rand.Text())
}

// revokeToken ends a token that was issued for this run.
func (s *session) revokeToken(ctx context.Context) {
	if s.Token == s.Client.Token {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	if err := s.api.RevokeToken(ctx, s.Agent.ID, s.TokenID); err != nil {
		s.log.Warn("the token of this run was not revoked", "token_id", s.TokenID, "error", err)
	}
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
