package esdb

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/EventStore/EventStore-Client-Go/v4/esdb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// This file guards against the defects of EventStore-Client-Go v4.2.0:
//
//   - One failed discovery closes a client for good, reads never cause a new
//     discovery, and a new discovery leaks the old connection. So a client is
//     retired at its first sign of trouble, and the next call makes another.
//   - Calls that wait during a failed discovery hang, whatever their context
//     says. So a client is shared only once its discovery has succeeded, and
//     every call runs in a goroutine that its caller can walk away from.
//   - Close panics the calls in progress. So it waits for them, and calls recover.
//   - requires-leader is never sent. So it is added here.

const (
	callTimeout = 10 * time.Second
	// closeGrace is how long a retired client waits for calls that may be hung.
	closeGrace = callTimeout + 5*time.Second
)

var (
	errClosed = errors.New("the log is closed")
	// errNotSent marks a call that certainly did not reach a server.
	errNotSent = errors.New("cannot reach EventStoreDB")
)

// connection is one client of the library, from discovery until it is retired.
type connection struct {
	client *esdb.Client
	// ready closes when discovery has ended, with err or without.
	ready chan struct{}
	err   error

	calls   sync.WaitGroup
	retired chan struct{}
}

// connector hands out the current connection.
type connector struct {
	config *esdb.Configuration

	mu      sync.Mutex
	current *connection
	closed  bool
}

// acquire returns a connection that counts the caller among its calls.
func (c *connector) acquire(ctx context.Context) (*connection, error) {
	conn, began, err := c.join(ctx)
	if err != nil && !began && ctx.Err() == nil {
		// That discovery is older than the call, and the server may have come back since.
		conn, _, err = c.join(ctx)
	}
	return conn, err
}

// join waits for the current connection's discovery, and begins one if there is no connection.
func (c *connector) join(ctx context.Context) (_ *connection, began bool, err error) {
	c.mu.Lock()
	if c.closed {
		c.mu.Unlock()
		return nil, false, errClosed
	}
	if began = c.current == nil; began {
		c.current = &connection{ready: make(chan struct{}), retired: make(chan struct{})}
		c.current.calls.Add(1)
		go c.discover(context.WithoutCancel(ctx), c.current)
	}
	conn := c.current
	conn.calls.Add(1)
	c.mu.Unlock()

	select {
	case <-conn.ready:
		err = conn.err
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		conn.calls.Done()
		return nil, began, fmt.Errorf("%w: %w", errNotSent, err)
	}
	return conn, began, nil
}

func (c *connector) discover(ctx context.Context, conn *connection) {
	defer conn.calls.Done()
	defer close(conn.ready)
	conn.client, conn.err = esdb.NewClient(c.config)
	if conn.err == nil {
		conn.err = guard(ctx, conn.client, probe)
	}
	if isCode(conn.err, esdb.ErrorCodeNotLeader) {
		// A follower's refusal has made the client move to the leader.
		conn.err = guard(ctx, conn.client, probe)
	}
	if conn.err != nil {
		c.retire(conn)
	}
}

// probedStream is of no mesh, and is never written.
const probedStream = "parley-probe"

// probe makes the client find a server.
func probe(ctx context.Context, client *esdb.Client) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	events, err := client.ReadStream(ctx, probedStream, esdb.ReadStreamOptions{}, 1)
	return drain(events, err, func(*esdb.RecordedEvent) bool { return true })
}

func (c *connector) retire(conn *connection) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current != conn {
		return
	}
	c.current = nil
	close(conn.retired)
	go func() {
		idle := make(chan struct{})
		go func() {
			conn.calls.Wait()
			close(idle)
		}()
		select {
		case <-idle:
		case <-time.After(closeGrace):
		}
		if conn.client != nil {
			_ = conn.client.Close() // It always returns nil.
		}
	}()
}

func (c *connector) close() {
	c.mu.Lock()
	c.closed = true
	conn := c.current
	c.mu.Unlock()
	if conn != nil {
		c.retire(conn)
	}
}

// call runs one operation on the current connection, until ctx ends or the connection is retired.
func call[T any](ctx context.Context, c *connector, operation func(context.Context, *esdb.Client) (T, error)) (T, error) {
	var none T
	conn, err := c.acquire(ctx)
	if err != nil {
		return none, err
	}
	type result struct {
		value T
		err   error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	finished := make(chan result, 1)
	go func() {
		defer conn.calls.Done()
		var r result
		r.err = guard(ctx, conn.client, func(ctx context.Context, client *esdb.Client) (err error) {
			r.value, err = operation(ctx, client)
			return err
		})
		finished <- r
	}()

	select {
	case r := <-finished:
		if r.err == nil {
			return r.value, nil
		}
		err = r.err
	case <-conn.retired:
		err = status.Error(codes.Unavailable, "the connection to EventStoreDB was replaced")
	case <-ctx.Done():
	}
	// The library's errors do not wrap those of the context.
	if ctx.Err() != nil {
		return none, ctx.Err()
	}
	if isConnectionTrouble(err) {
		c.retire(conn)
	}
	return none, err
}

func guard(ctx context.Context, client *esdb.Client, operation func(context.Context, *esdb.Client) error) (err error) {
	defer func() {
		if panicked := recover(); panicked != nil {
			err = status.Errorf(codes.Unavailable, "the EventStoreDB client panicked: %v", panicked)
		}
	}()
	return operation(metadata.AppendToOutgoingContext(ctx, "requires-leader", "true"), client)
}

func isCode(err error, code esdb.ErrorCode) bool {
	theirs, ok := errors.AsType[*esdb.Error](err)
	return ok && theirs.Code() == code
}

func isConnectionTrouble(err error) bool {
	code := status.Code(err)
	return code == codes.Unavailable || code == codes.DeadlineExceeded ||
		isCode(err, esdb.ErrorUnavailable) || isCode(err, esdb.ErrorCodeConnectionClosed)
}

// isTransient reports whether the same call may well succeed if it is made again.
func isTransient(err error) bool {
	return isConnectionTrouble(err) || isCode(err, esdb.ErrorCodeNotLeader) || status.Code(err) == codes.Aborted || knowsNoLeader(err)
}

// knowsNoLeader recognises a server's answer during an election, which has no code of its own.
func knowsNoLeader(err error) bool {
	return err != nil && status.Code(err) == codes.Unknown && strings.Contains(err.Error(), "No leader info available")
}
