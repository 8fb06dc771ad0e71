package signon

import (
	"context"
	"errors"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/login"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/internal/signal"
)

// checkPollInterval is how often a request looks whether another's check has ended, which may be on another node.
const checkPollInterval = 50 * time.Millisecond

// Current returns a login that gives access now. It reads the log, so that an end on one node counts on all at once.
// It stores nothing, and does not ask the provider.
func (s *Service) Current(ctx context.Context, id string) (login.Login, error) {
	l, err := s.load(ctx, id)
	if err != nil {
		return l, err
	}
	return l, l.Check(s.Recheck, s.Node.Now())
}

// Renewed is Current for the token's holder. It first asks the provider, if that is due.
func (s *Service) Renewed(ctx context.Context, token access.LoginToken) (login.Login, error) {
	giveUp := time.Now().Add(providerTimeout)
	for {
		l, err := s.load(ctx, token.LoginID())
		if err == nil && l.IsDue(s.Recheck, s.Node.Now()) {
			l, err = s.recheck(ctx, l, token)
		}
		if err != nil {
			return l, err
		}
		err = l.Check(s.Recheck, s.Node.Now())
		awaitsAnother := fault.Temporary(err) && l.Checking
		if !awaitsAnother || time.Now().After(giveUp) || !signal.Pause(ctx, checkPollInterval) {
			return l, err
		}
	}
}

// load refuses a login of another provider, whose refresh token must not be sent to this one.
func (s *Service) load(ctx context.Context, id string) (login.Login, error) {
	if s.Provider == nil {
		return login.Login{}, errOff
	}
	l, err := s.Logins.State(ctx, id)
	if err == nil && l.ID != "" && l.Issuer != s.Issuer {
		err = fault.Unauthenticated.New("the login is from the issuer %q, and this mesh now trusts only %q; sign in again", l.Issuer, s.Issuer)
	}
	return l, err
}

// recheck asks the provider, unless another request is doing so, and returns the login as it is then.
func (s *Service) recheck(ctx context.Context, due login.Login, token access.LoginToken) (login.Login, error) {
	// A refresh token that the provider has replaced would be lost if a caller who hangs up ended this.
	ctx = context.WithoutCancel(ctx)
	if err := s.Directory.CheckKey(ctx, due.KeyID); err != nil {
		return due, err
	}
	claimed, err := s.change(ctx, due.ID, func(l login.Login, now time.Time) []event.Fact { return l.Claim(s.Recheck, now) })
	if err != nil || len(claimed.Events) == 0 {
		return claimed.State, err
	}
	claim := claimed.State
	answer, person, err := s.ask(ctx, claim, token)
	if err != nil {
		return claim, err
	}
	settled, err := s.change(ctx, due.ID, func(l login.Login, now time.Time) []event.Fact { return l.Settle(claim, answer, now) })
	if err != nil || len(settled.Events) == 0 {
		return settled.State, err
	}
	l := settled.State
	switch {
	case answer.Failure != "":
		s.Node.Logger.Warn().Str("login", l.ID).Str("cause", answer.Failure).Msg("the provider did not confirm a person's groups")
	case answer.Refusal != "":
		err = s.record(ctx, command.System, l, login.Ended{LoginID: l.ID, Reason: l.EndReason})
	case !answer.Grant.Equal(claim.Grant):
		_, err = s.updateKey(ctx, l.KeyID, person)
	}
	return l, err
}

// ask puts whatever goes wrong at the provider in the answer. An error is Parley's own.
func (s *Service) ask(ctx context.Context, l login.Login, token access.LoginToken) (answer login.Answer, person access.Person, err error) {
	refreshToken, err := token.Open(l.RefreshToken)
	if err != nil {
		return answer, person, err
	}
	ctx, cancel := context.WithTimeout(ctx, providerTimeout)
	defer cancel()
	answer.AskedAt = s.Node.Now()
	claims, next, failure := s.Provider.Refresh(ctx, refreshToken)
	if errors.Is(failure, ErrGrantEnded) {
		answer.Refusal = failure.Error()
		return answer, person, nil
	}
	if answer.RefreshToken, err = token.Seal(next); err != nil {
		return answer, person, err
	}
	if failure != nil {
		answer.Failure = command.Reason(failure)
		return answer, person, nil
	}
	person, grant, refusal := s.judge(l, claims)
	answer.Grant = grant
	if refusal != nil {
		answer.Refusal = command.Reason(refusal)
	}
	return answer, person, nil
}

// judge returns what new claims give a login.
func (s *Service) judge(l login.Login, claims login.Claims) (access.Person, login.Grant, error) {
	key, _ := s.Directory.Last().Keys.Key(l.KeyID) // CheckKey has seen it.
	if claims.Identity != key.Identity {
		return access.Person{}, login.Grant{}, errors.New("the provider now answers for another subject; sign in again")
	}
	person, err := s.Mapping.Person(claims)
	if err != nil {
		return person, login.Grant{}, err
	}
	grant, err := s.Mapping.Grant(claims.Groups, l.ChosenRole())
	return person, grant, err
}
