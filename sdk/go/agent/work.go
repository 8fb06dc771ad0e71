package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/parley/parley/sdk/go/client"
	"github.com/parley/parley/sdk/go/internal/wire"
)

const offerType = "parley.call.requested.v1"

// ErrWithdrawn is the cause of a function's context ending when its call is no longer this worker's to finish.
var ErrWithdrawn = errors.New("the call was cancelled, timed out or passed on")

type offer struct {
	Info
	Input  json.RawMessage `json:"input"`
	Origin string          `json:"origin"`
}

// errStopping is the cause of a function's context ending when its worker gives the call back.
var errStopping = fmt.Errorf("%w: its worker is stopping", ErrWithdrawn)

// perform runs a function, and says how that went.
func (s *session) perform(ctx context.Context, r *run, input json.RawMessage) (report client.Report) {
	report.Attempt = r.Attempt
	defer func() {
		if panicked := recover(); panicked != nil {
			s.log.Error("a function panicked", "function", r.Function, "panic", panicked, "stack", string(debug.Stack()))
			report.Error = &client.Failure{
				Code: "panic", Type: fmt.Sprintf("%.200T", panicked), Message: fmt.Sprint(panicked), Traceback: fmt.Sprintf("%.16000s", debug.Stack()),
			}
			report.Forget = r.journal.toForget(nil)
		}
	}()
	i := slices.IndexFunc(s.functions, func(f *function) bool { return f.Name == r.Function })
	if i < 0 {
		// A pushed call can reach a version of the agent that lacks the function. Its next attempt may reach one that has it.
		report.Error = &client.Failure{Code: "unknown_function", Message: "this worker has no function " + r.Function, Retryable: true}
		return report
	}
	ctx, flush := r.withOutput(ctx)
	defer flush()
	result, err := r.invoke(ctx, s.functions[i], input)
	if err != nil {
		report.Error = failureOf(err)
		report.Forget = r.journal.toForget(err)
		return report
	}
	report.Result = result
	return report
}

func (r *run) invoke(ctx context.Context, f *function, input json.RawMessage) (json.RawMessage, error) {
	input, err := f.unwrap(&r.Info, input)
	if err != nil {
		return nil, err
	}
	if r.Attempt > 1 || r.origin != "" {
		if err := r.journal.read(ctx, r.api, r.CallID); err != nil {
			return nil, err
		}
	}
	result, err := f.invoke(r.in(ctx), input)
	if err != nil {
		return nil, err
	}
	return wire.Encode(result)
}

// start runs an attempt that is claimed. The server renews the claim until the connection closes.
func (s *session) start(connection <-chan struct{}, e client.Event, o offer, release func()) {
	claim := s.claim
	claim.Attempt = o.Attempt
	ctx, stop := context.WithCancelCause(s.work)
	r := &run{session: s, Info: o.Info, origin: o.Origin, event: e, yield: sync.OnceFunc(release), stop: stop}
	s.attempts.Store(r, nil)
	s.running.Go(func() {
		select {
		case <-connection:
		case <-ctx.Done():
		}
		stop(s.renew(ctx, o.CallID, claim))
	})
	reported := make(chan client.Report, 1)
	// Run does not wait for a function that ignores its context.
	go func() {
		report := client.Report{Attempt: o.Attempt, Error: &client.Failure{Code: "exit", Message: "the function called runtime.Goexit"}}
		defer func() { reported <- report }()
		report = s.perform(ctx, r, o.Input)
	}()
	s.running.Go(func() {
		defer s.attempts.Delete(r)
		defer stop(nil)
		select {
		case report := <-reported:
			r.yield()
			// What a function says once it is stopped is not its outcome: it runs again.
			if ctx.Err() == nil {
				defer r.working("report")()
				s.report(ctx, o.CallID, report)
			}
		case <-ctx.Done():
			r.yield()
		}
		if s.work.Err() != nil || errors.Is(context.Cause(ctx), errStopping) {
			s.release(ctx, o.CallID, claim)
		}
	})
}

// release gives a call back, so that stopping costs it no attempt.
func (s *session) release(ctx context.Context, id string, claim client.Claim) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	if err := s.api.Release(ctx, id, claim); err != nil {
		s.log.Warn("a claim is left to lapse", "call", id, "error", err)
	}
}

// drain waits for the functions that are running, and gives back each that only waits for a person or sleeps.
func (s *session) drain() {
	finished := make(chan struct{})
	go func() {
		s.running.Wait()
		close(finished)
	}()
	for {
		s.attempts.Range(func(r, _ any) bool {
			if r.(*run).idle() {
				r.(*run).stop(errStopping)
			}
			return true
		})
		select {
		case <-finished:
			return
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func (s *session) renew(ctx context.Context, id string, claim client.Claim) error {
	for ctx.Err() == nil {
		if err := s.api.Claim(ctx, id, claim); err != nil && !client.Temporary(err) {
			return fmt.Errorf("%w: %w", ErrWithdrawn, err)
		}
		sleep(ctx, time.Duration(claim.TTL)/3)
	}
	return nil
}

func (s *session) report(ctx context.Context, id string, report client.Report) {
	err := s.api.Report(ctx, id, report)
	for client.Temporary(err) && sleep(ctx, reconnectPause) {
		err = s.api.Report(ctx, id, report)
	}
	if problem, ok := errors.AsType[*client.Problem](err); ok && slices.Contains([]int{400, 413, 422}, problem.Status) {
		// The server refuses the result, and would refuse it after another attempt too, so the call fails.
		err = s.api.Report(ctx, id, client.Report{Attempt: report.Attempt, Error: &client.Failure{Code: problem.Code, Message: problem.Detail}})
	}
	if err != nil && ctx.Err() == nil {
		s.log.Warn("an outcome was not taken", "call", id, "error", err)
	}
}

func (s *session) withdraw(id string) {
	s.attempts.Range(func(r, _ any) bool {
		if r.(*run).CallID == id {
			r.(*run).stop(ErrWithdrawn)
		}
		return true
	})
}
