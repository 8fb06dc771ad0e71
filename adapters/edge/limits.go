// Package edge is what REST, WebSocket and gRPC share: the limits on callers, and how an error is told to one.
package edge

import (
	"net/netip"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/internal/quota"
)

const (
	// MaxOpen is how many requests a node has open at most. It counts long polls, event streams, WebSockets and gRPC streams too.
	MaxOpen = 50_000
	// KeepAliveInterval is below the idle timeout of common proxies.
	KeepAliveInterval = 15 * time.Second
	// SilenceTimeout is how long a connection's peer may leave a ping unanswered, or what is written to it unread.
	SilenceTimeout = 30 * time.Second

	rememberedCallers = 100_000

	// answerQuota bounds the stored bytes in a node's answers, and answerShare is what one caller may hold of it.
	answerQuota = 128 << 20
	answerShare = answerQuota / 2
)

// Rates is how much each caller may ask for in a second. Zero is any amount.
type Rates struct {
	// Requests are those of HTTP, and Commands the frames of WebSockets and gRPC streams and what is published over AMQP, which cost less.
	Requests, Commands int
}

// The refusals at MaxOpen and at MaxOpenPerCaller.
var (
	ErrTooManyOpen          = fault.Overloaded.New("%d requests and connections are open already", MaxOpen)
	ErrCallerHasTooManyOpen = fault.RateLimited.New("this caller has %d requests and connections open already", MaxOpenPerCaller)
)

// Limits is what all of a node's callers share, and the allowance of each.
type Limits struct {
	// Open counts requests and connections.
	Open atomic.Int64

	maxEventBytes int
	rates         Rates
	largeBodies   *semaphore.Weighted
	answers       *quota.Limit
	// Allowances go by actor, so that an agent gains nothing by asking for another token.
	byActor *lru.Cache[event.Actor, *Allowance]
	// byAddress is apart, so that strangers cannot push out what callers have used.
	byAddress *lru.Cache[netip.Prefix, *Stranger]
}

// NewLimits returns those of a node.
func NewLimits(maxEventBytes int, rates Rates) *Limits {
	byActor, _ := lru.New[event.Actor, *Allowance](rememberedCallers) // Only a size below 1 fails.
	byAddress, _ := lru.New[netip.Prefix, *Stranger](rememberedCallers)
	return &Limits{
		maxEventBytes: maxEventBytes, rates: rates, byActor: byActor, byAddress: byAddress,
		largeBodies: semaphore.NewWeighted(largeBodyBudget), answers: quota.NewLimit(answerQuota),
	}
}

// Of returns a caller's allowance, which is full if the caller is new.
func (l *Limits) Of(actor event.Actor) *Allowance {
	return getOrAdd(l.byActor, actor, func() *Allowance {
		return &Allowance{
			requests: newLimiter(l.rates.Requests), commands: newLimiter(l.rates.Commands),
			LargeBodies: Budget{semaphore.NewWeighted(largeBodyShare), l.largeBodies}, answers: quota.NewLimit(answerShare), nodeAnswers: l.answers,
		}
	})
}

// CountOpen changes how many requests and connections are open, for the node and for one caller.
func (l *Limits) CountOpen(caller *Allowance, change int64) {
	l.Open.Add(change)
	caller.Open.Add(change)
}

func getOrAdd[K comparable, V any](cache *lru.Cache[K, V], key K, create func() V) V {
	if known, ok := cache.Get(key); ok {
		return known
	}
	fresh := create()
	if first, lostRace, _ := cache.PeekOrAdd(key, fresh); lostRace {
		return first
	}
	return fresh
}

// Peek is Of for an actor that a stranger may have made up. It remembers nobody new.
func (l *Limits) Peek(actor event.Actor) (*Allowance, bool) { return l.byActor.Peek(actor) }

func newLimiter(perSecond int) *rate.Limiter {
	if perSecond == 0 {
		return rate.NewLimiter(rate.Inf, 0)
	}
	return rate.NewLimiter(rate.Limit(perSecond), perSecond*BurstSeconds)
}
