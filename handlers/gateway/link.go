package gateway

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v7"
	"golang.org/x/sync/singleflight"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/gateway"
	"github.com/parley/parley/handlers/command"
)

const (
	// dialTimeout leaves a command the time to download itself.
	dialTimeout = 2 * time.Minute
	listTimeout = 15 * time.Second
	// maxInFlight bounds what one server can make a node hold. Further requests wait their turn.
	maxInFlight = 32

	minBackoff = 100 * time.Millisecond
	maxBackoff = 30 * time.Second
	// briefBackoff is what a caller sits out. That of a URL is never longer, since trying one costs little.
	briefBackoff = time.Second
	// steadyTime is how long a session must last for the back-off to begin anew.
	steadyTime = time.Minute
)

var (
	errNoExec   = errors.New("it is a command, and Parley was started without --allow-exec")
	errReplaced = errors.New("it has just been set up anew")
)

// link is this node's connection to one server, with one set of secrets. It dials again when a session ends.
type link struct {
	service     *Service
	name, place string
	identity    string
	target      Target
	strikers    strikers
	borrowers   sync.WaitGroup
	// alive ends when all that is in progress has to.
	alive  context.Context //nolint:containedctx // It is the link's own life.
	cutOff context.CancelFunc

	flight singleflight.Group
	latest atomic.Pointer[check]
	// changedAt is when the server last said that its tools had changed.
	changedAt atomic.Pointer[time.Time]
	// slots has an entry for each request that is in flight. A check takes none, so that busy tools do not hide a change.
	slots    chan struct{}
	sending  atomic.Int32
	signedIn atomic.Bool

	// mu guards the rest, and is held through a check.
	mu                 sync.Mutex
	session            Session
	failure            error
	dialledAt, retryAt time.Time
	pauses             backoff.ExponentialBackOff
}

// check is one comparison of a server's tools with their pins.
type check struct {
	began   time.Time
	session Session
	listed  []gateway.Listed
	err     error
}

func (s *Service) newLink(state *control.State, server gateway.Server) (*link, error) {
	connection, hidden, err := server.Open(state.Secrets, s.MasterKey)
	if err != nil {
		return nil, err
	}
	l := &link{
		service: s, name: server.Setup.Name, place: server.Setup.Place, identity: identity(state, server),
		strikers: strikers{key: s.MasterKey, own: hidden}, slots: make(chan struct{}, maxInFlight),
	}
	l.target = Target{Connection: connection, Token: l.token, ToolsChanged: func() { l.changedAt.Store(new(time.Now())) }}
	l.pauses = backoff.ExponentialBackOff{InitialInterval: minBackoff, MaxInterval: briefBackoff, Multiplier: 2}
	if l.isCommand() {
		l.pauses.MaxInterval = maxBackoff
	}
	l.alive, l.cutOff = context.WithCancel(context.Background())
	l.latest.Store(&check{})
	l.changedAt.Store(new(time.Time))
	return l, nil
}

func (l *link) giveBack() { l.borrowers.Done() }

func (l *link) isCommand() bool { return len(l.target.Command) > 0 }

func (l *link) close() {
	l.cutOff()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.session != nil {
		l.session.Close()
	}
}

// checked returns a check that began after that moment. Callers that wait together share one.
func (l *link) checked(ctx context.Context, since time.Time) (*check, error) {
	if changed := *l.changedAt.Load(); changed.After(since) {
		since = changed
	}
	for {
		if c := l.latest.Load(); c.began.After(since) && (c.err != nil || !c.session.Ended()) {
			return c, c.err
		}
		select {
		case <-l.flight.DoChan("", l.recheck):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// tend starts a check if one is due. It does not wait for it.
func (l *link) tend() {
	if !l.mu.TryLock() {
		return
	}
	defer l.mu.Unlock()
	age := time.Since(l.latest.Load().began)
	ended := l.session != nil && l.session.Ended()
	restartDue := l.session == nil && l.isCommand() && time.Now().After(l.retryAt)
	changed := l.changedAt.Load().After(l.latest.Load().began) && age > time.Second
	if ended || restartDue || changed || age > idleCheckInterval {
		l.flight.DoChan("", l.recheck)
	}
}

func (l *link) recheck() (any, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := &check{began: time.Now()}
	c.listed, c.err = l.list()
	if c.err == nil {
		c.err = l.record(l.alive, command.System, func(server gateway.Server) []event.Fact { return server.See(c.listed, event.System) })
	}
	c.session = l.session
	if c.err != nil && l.latest.Load().err == nil && l.alive.Err() == nil && !errors.Is(c.err, errReplaced) {
		l.service.Node.Logger.Warn().Str("server", l.name).Str("cause", l.strike(c.err.Error())).Msg("a server behind the gateway cannot be used")
	}
	l.latest.Store(c)
	return nil, nil
}

// list asks the server for its tools. A session that was idle may turn out to be over, so that gets a second try.
func (l *link) list() ([]gateway.Listed, error) {
	if err := l.noteGrant(l.alive); err != nil {
		return nil, err
	}
	wasOpen := l.session != nil && !l.session.Ended()
	definitions, err := l.definitions()
	if err != nil && wasOpen && l.session != nil && l.session.Ended() {
		definitions, err = l.definitions()
	}
	if err != nil {
		return nil, err
	}
	strike := l.strikers.ofOwn()
	for i, definition := range definitions {
		definitions[i] = gateway.Strike(definition, strike)
	}
	return gateway.ReadList(definitions)
}

func (l *link) definitions() ([]codec.Raw, error) {
	if err := l.connect(); err != nil {
		return nil, err
	}
	ctx, cancel := answerWithin(l.alive, listTimeout)
	defer cancel()
	definitions, err := l.session.Tools(ctx)
	// A server that does one thing at a time may only be busy.
	if err != nil && ctx.Err() != nil && l.sending.Load() == 0 {
		l.drop(err)
	}
	return definitions, err
}

// answerWithin limits a request, with a cause that a caller can be told.
func answerWithin(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("it did not answer within %s", limit))
}

func (l *link) connect() error {
	if l.session != nil {
		if !l.session.Ended() {
			return nil
		}
		l.drop(l.session.Ending())
	}
	if time.Until(l.retryAt) > briefBackoff {
		return l.failure
	}
	select {
	case <-time.After(time.Until(l.retryAt)):
	case <-l.alive.Done():
	}
	if l.alive.Err() != nil {
		return command.ErrShuttingDown
	}
	l.dialledAt = time.Now()
	session, err := l.dial()
	if err != nil {
		l.drop(err)
		return err
	}
	l.session = session
	return nil
}

func (l *link) dial() (Session, error) {
	limit := listTimeout
	if l.isCommand() {
		if !l.service.AllowExec {
			return nil, errNoExec
		}
		limit = dialTimeout
	}
	ctx, cancel := answerWithin(l.alive, limit)
	defer cancel()
	return l.service.Dialer.Dial(ctx, l.target)
}

// drop ends the session, if there is one, and puts the next off.
func (l *link) drop(cause error) {
	if l.session != nil {
		l.session.Close()
		if time.Since(l.dialledAt) > steadyTime {
			l.pauses.Reset()
		}
	}
	l.session, l.failure, l.retryAt = nil, cause, time.Now().Add(l.pauses.NextBackOff())
}

// record stores how the server's tools differ from those that the log knows.
func (l *link) record(ctx context.Context, by command.Caller, see func(gateway.Server) []event.Fact) error {
	decide := func(state control.State, _ time.Time) ([]event.Fact, error) {
		server, _ := state.Servers.Server(l.name)
		if identity(&state, server) != l.identity {
			return nil, errReplaced
		}
		return see(server), nil
	}
	state, err := l.service.Directory.Fresh(ctx)
	if err != nil {
		return err
	}
	if facts, err := decide(*state, time.Time{}); len(facts) == 0 {
		return err
	}
	_, err = l.service.Directory.Change(ctx, by, nil, decide)
	return err
}
