package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/parley/parley/domain/canon"
	"github.com/parley/parley/sdk/go/client"
)

var errOutside = errors.New("this needs the context that an agent gave to one of its functions")

// run is one attempt at a call, or the handling of one message.
type run struct {
	*session
	Info
	// origin is the call that began the journal, if that is an earlier one.
	origin string
	event  client.Event
	// yield gives back the run's share of Concurrency. Functions that wait for their children could otherwise leave those no room.
	yield   func()
	journal journal
	tickets tickets
	unheard unheard
	// corrected says that a handler must run again, to be given the result of an action that it took for failed.
	corrected atomic.Bool
	// over closes once the call is no longer this worker's.
	over <-chan struct{}
	// stop ends the function's context, and goroutine is the one that the function was started on.
	stop      context.CancelCauseFunc
	goroutine string
	pushed    bool

	mu sync.Mutex
	// busy has the branches in which a step or a tool is at work, and waits those that wait for a person or sleep.
	busy, waits []string
	// children has the branches that wait for a call, and lastActive is when any of the three last changed.
	children   []string
	lastActive time.Time
}

type runInContext struct{}

func (r *run) in(ctx context.Context) context.Context {
	r.over = ctx.Done()
	if r.CallID != "" {
		ctx = client.ForCall(ctx, r.CallID)
	} else {
		ctx = client.ForMessage(ctx, r.event.ID)
	}
	ctx = within(context.WithValue(ctx, runInContext{}, r), "", "")
	r.goroutine = scopeOf(ctx).owner
	return ctx
}

// stopped reports whether the worker has cut the run short. r may be nil.
func (r *run) stopped() bool {
	if r == nil {
		return false
	}
	select {
	case <-r.over:
		return true
	default:
		return false
	}
}

// runOf reports false outside a function or a handler.
func runOf(ctx context.Context) (*run, bool) {
	r, ok := ctx.Value(runInContext{}).(*run)
	return r, ok
}

// callOf reports false outside a function. A handler of messages has no call.
func callOf(ctx context.Context) (*run, bool) {
	r, ok := runOf(ctx)
	return r, ok && r.CallID != ""
}

// identify names a step by what it is and the step that it is in. Stored steps depend on this.
func (r *run) identify(ctx context.Context, kind string, content ...any) (string, error) {
	form, err := client.Canonical(content)
	if err != nil {
		return "", err
	}
	scope := cmp.Or(r.origin, r.CallID, r.event.Origin()) + "\n" + scopeOf(ctx).step + "\n" + kind + "\n"
	return fmt.Sprintf("%.100s:%.32s", kind, canon.Sum(slices.Concat([]byte(scope), form))), nil
}

// key is identify for what a run may ask for several times. It adds a number that tells those times apart.
func (r *run) key(ctx context.Context, kind string, content ...any) (string, error) {
	shared, err := r.identify(ctx, kind, content...)
	if err != nil {
		return "", err
	}
	return r.journal.nextName(shared, branchOf(ctx)), nil
}

// place is how the call's journal knows a request. It is zero in a handler.
func (r *run) place(ctx context.Context) client.Place {
	if r == nil || r.CallID == "" {
		return client.Place{}
	}
	return client.Place{Attempt: r.Attempt, Branch: branchOf(ctx)}
}

// waiting notes that a branch waits for a person or sleeps, until done is called. r may be nil.
func (r *run) waiting(ctx context.Context) (done func()) {
	if r == nil {
		return func() {}
	}
	r.yield()
	return r.list(&r.waits, branchOf(ctx)+"/")
}

// working notes that work would be cut short if the run were stopped, until done is called. r may be nil.
func (r *run) working(branch string) (done func()) {
	if r == nil {
		return func() {}
	}
	return r.list(&r.busy, branch+"/")
}

func (r *run) list(branches *[]string, branch string) (remove func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	*branches = append(*branches, branch)
	r.lastActive = time.Now()
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		at := slices.Index(*branches, branch)
		*branches = slices.Delete(*branches, at, at+1)
		r.lastActive = time.Now()
	}
}

// idle reports whether the run waits for a person or sleeps, with nothing at work but the steps around that.
func (r *run) idle() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, busy := range r.busy {
		enclosesWait := slices.ContainsFunc(r.waits, func(wait string) bool { return strings.HasPrefix(wait, busy) })
		if !enclosesWait {
			return false
		}
	}
	return len(r.waits) > 0
}

// whileHeld repeats a request while the server holds it back, as it does until a person has answered a rerun's divergence.
func whileHeld[T any](ctx context.Context, r *run, request func(context.Context) (T, error)) (T, error) {
	r.journal.markErrorsHandled()
	answer, err := request(ctx)
	if client.Code(err) == "held" {
		defer r.waiting(ctx)()
	}
	for client.Code(err) == "held" {
		answer, err = request(client.Waiting(ctx))
	}
	return answer, err
}
