package edge

import (
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/internal/quota"
)

const (
	// BurstSeconds is how much of its rate a caller can save up.
	BurstSeconds = 5
	// BytesPerRequest is how much of a body counts as one more request.
	BytesPerRequest = 16 << 10
	// refusalPause makes a client that retries at once cheap to refuse.
	refusalPause = 100 * time.Millisecond

	// MaxOpenPerCaller is one caller's share of MaxOpen.
	MaxOpenPerCaller = MaxOpen / 10
	// MaxUnreadPerCaller is how many large answers a caller may leave unread before its requests are refused.
	MaxUnreadPerCaller = 16
)

// Allowance is what one caller may ask of this node, so that it cannot crowd out the rest.
type Allowance struct {
	// commands is apart from requests, since a paced connection takes every token as it comes due.
	requests, commands *rate.Limiter
	// LargeBodies is the caller's share of the node's budget, and then that budget.
	LargeBodies Budget
	// answers is the caller's share of nodeAnswers.
	answers, nodeAnswers *quota.Limit
	// Open counts requests and connections, and Unread the large answers that are waiting for the caller to read on.
	Open, Unread atomic.Int64
}

// OpenAccount holds the account to the caller's quota for answers, and to the node's.
func (a *Allowance) OpenAccount(account *quota.Account) { account.Open(a.answers, a.nodeAnswers) }

// Admit counts one request, or refuses it.
func (a *Allowance) Admit() error {
	switch {
	case a.Open.Load() > MaxOpenPerCaller:
		return refuseSlowly(ErrCallerHasTooManyOpen)
	case a.Unread.Load() >= MaxUnreadPerCaller:
		return refuseSlowly(fault.RateLimited.New("this caller has left %d large answers unread", MaxUnreadPerCaller))
	case !a.requests.Allow():
		return a.tooFast()
	default:
		return nil
	}
}

// CheckRate is for a request that counts only once it has proved to be the caller's.
func (a *Allowance) CheckRate() error {
	if a.requests.Limit() != rate.Inf && a.requests.Tokens() < 1 {
		return a.tooFast()
	}
	return nil
}

func (a *Allowance) tooFast() error {
	return refuseSlowly(fault.RateLimited.New("this caller is over its limit of %.0f requests a second (--rate-limit)", a.requests.Limit()))
}

func refuseSlowly(refusal error) error {
	time.Sleep(refusalPause)
	return refusal
}

// Charge counts further requests. The caller may go into debt, since a request's weight shows only once it is in.
func (a *Allowance) Charge(requests int) {
	if requests > 0 {
		a.requests.ReserveN(time.Now(), min(requests, a.requests.Burst()))
	}
}

// ChargeCommand counts a frame or an AMQP message of that size, and says how soon it is due.
func (a *Allowance) ChargeCommand(bytes int) time.Duration {
	now := time.Now()
	return a.commands.ReserveN(now, min(1+bytes/BytesPerRequest, a.commands.Burst())).DelayFrom(now)
}
