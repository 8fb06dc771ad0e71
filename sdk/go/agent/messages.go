package agent

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"time"

	"github.com/parley/parley/sdk/go/client"
)

const (
	withdrawnType  = "parley.call.withdrawn.v1"
	preferenceType = "parley.preference.queried.v1"

	outagePause = 250 * time.Millisecond
)

type messageHandler func(context.Context, client.Event) error

// isForHandler leaves out what the SDK deals with itself. Offers, and the answers to a function's own questions, reach it another way.
func (s *session) isForHandler(e client.Event) bool {
	switch e.Type {
	case withdrawnType, offerType:
		return false
	case preferenceType:
		return s.Profile == nil
	default:
		return !strings.HasPrefix(e.Type, "parley.approval.")
	}
}

// receive deals with one event. Unless it returns an error, the next may follow: this one was handled, or else it is parked or
// another replica's. ctx ends with the connection that the event came by.
func (s *session) receive(ctx context.Context, e client.Event) (handled bool, _ error) {
	switch {
	case e.Erased:
		s.log.Warn("a message was erased before it was handled", "cursor", e.Origin())
	case s.isForHandler(e):
		return s.deliver(ctx, e, s.OnMessage)
	case e.Type == preferenceType:
		return s.deliver(ctx, e, s.answerPreferences)
	case e.Type == withdrawnType:
		s.withdraw(e.Subject)
	}
	return true, nil
}

// deliver runs a handler until it succeeds, or the server says to stop trying.
func (s *session) deliver(ctx context.Context, e client.Event, handle messageHandler) (handled bool, _ error) {
	for {
		failure := s.runHandler(e, handle)
		if failure == nil {
			return true, nil
		}
		if s.work.Err() != nil {
			return false, s.work.Err()
		}
		if errors.Is(failure, errCorrected) {
			continue
		}
		pause, again, err := s.reportFailure(e, failure)
		if !again {
			return false, err
		}
		// A pause must not hold up a stop or a new connection. The message then comes again, and the server has its count.
		if !sleep(ctx, pause) {
			return false, ctx.Err()
		}
	}
}

// reportFailure says whether to try again, and after how long.
func (s *session) reportFailure(e client.Event, failure error) (pause time.Duration, again bool, _ error) {
	if isOutage(failure) {
		return outagePause, true, nil
	}
	setback, err := s.api.Fail(s.work, s.Agent.ID, client.MailFailure{Cursor: e.Cursor(), Error: failure.Error()})
	if isOutage(err) {
		return outagePause, true, nil
	}
	if err != nil {
		return 0, false, err
	}
	s.log.Warn("a message handler failed", "cursor", e.Origin(), "status", setback.Status, "failures", setback.Failures, "error", failure)
	return time.Duration(setback.RetryIn), setback.Status == "retrying", nil
}

// runHandler turns a panic into an error. Otherwise one message would end each process that it is delivered to.
func (s *session) runHandler(e client.Event, handle messageHandler) (err error) {
	defer func() {
		if panicked := recover(); panicked != nil {
			s.log.Error("a message handler panicked", "cursor", e.Cursor(), "panic", panicked, "stack", string(debug.Stack()))
			err = fmt.Errorf("panic: %v", panicked)
		}
	}()
	r := &run{session: s, event: e, yield: func() {}}
	err = handle(r.in(s.work), e)
	if r.corrected.Load() {
		return errCorrected
	}
	return err
}

func (s *session) answerPreferences(ctx context.Context, e client.Event) error {
	err := s.api.AnswerPreferences(ctx, e.CorrelationID, *s.Profile)
	if code := client.Code(err); code == "query_expired" || code == "already_answered" {
		return nil
	}
	return err
}

// serveQueries answers preference queries for an agent that has no handler. It acks nothing, so the mail among them is kept.
func (s *session) serveQueries(ctx context.Context) error {
	for after := ""; ; {
		queries, err := s.api.MailOfType(ctx, s.Agent.ID, preferenceType, after)
		if err != nil {
			return err
		}
		for _, e := range queries {
			if err := s.answerPreferences(ctx, e); err != nil {
				s.log.Warn("a preference query was not answered", "cursor", e.Cursor(), "error", err)
			}
			after = e.Cursor()
		}
	}
}
