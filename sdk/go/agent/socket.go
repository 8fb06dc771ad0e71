package agent

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/sdk/go/client"
	"github.com/parley/parley/sdk/go/internal/wire"
)

const (
	stopID       = "stop"
	pingInterval = 20 * time.Second
)

type frame struct {
	ID      string          `json:"id"`
	Type    string          `json:"type"`
	Event   client.Event    `json:"event"`
	Body    codec.Raw       `json:"body"`
	Problem *client.Problem `json:"problem"`
}

type socket struct {
	*session
	conn *websocket.Conn
	// slots has an element for each function that is running, and for each unit of credit that the server has.
	slots    chan struct{}
	credited atomic.Int64
	mail     chan client.Event
}

func (s *session) dial(ctx context.Context) (*socket, error) {
	ctx, cancel := context.WithTimeout(ctx, pingInterval)
	defer cancel()
	conn, err := wire.Dial(ctx, s.api.HTTP, s.api.URL, "/v1/agents/"+s.Agent.ID+"/connect", s.Token)
	return &socket{session: s, conn: conn}, err
}

// serveCalls takes calls over one connection, until that or ctx ends.
func (s *session) serveCalls(ctx context.Context, slots chan struct{}) error {
	c, err := s.dial(ctx)
	if err != nil {
		return err
	}
	defer c.conn.CloseNow()
	c.slots = slots
	// Reading outlasts ctx, until the server says that it claims nothing more for this connection.
	loops, reading := errgroup.WithContext(context.WithoutCancel(ctx))
	loops.Go(func() error { return c.read(reading) })
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(reading, stop)()
	loops.Go(func() error { return c.offerSlots(ctx) })
	loops.Go(func() error { return c.ping(ctx) })
	err = loops.Wait()
	for range c.credited.Load() {
		<-slots
	}
	return err
}

// credit needs no deadline. If the server has stopped reading, ping ends the connection.
func (c *socket) credit(id string, body map[string]any) error {
	frame, err := wire.Encode(struct {
		ID      string         `json:"id,omitzero"`
		Command string         `json:"command"`
		Body    map[string]any `json:"body"`
	}{id, "credit", body})
	if err != nil {
		return err
	}
	return c.conn.Write(context.Background(), websocket.MessageText, frame)
}

func (c *socket) read(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { _ = c.conn.CloseNow() })()
	for {
		var f frame
		if err := wire.Read(c.conn, &f); err != nil {
			return err
		}
		switch f.Type {
		case "call":
			o, err := wire.As[offer](f.Event.Data)
			if err != nil {
				return err
			}
			c.credited.Add(-1)
			c.start(ctx.Done(), f.Event, o, func() { <-c.slots })
		case "withdrawn":
			if withdrawn, err := wire.As[Info](f.Body); err == nil {
				c.withdraw(withdrawn.CallID)
			}
		case "event":
			c.mail <- f.Event // It has room for all the credit that was given.
		case "reply":
			if f.ID == stopID {
				return context.Canceled
			}
		case "problem":
			return f.Problem
		}
	}
}

// offerSlots gives credit for calls until ctx ends, and then takes back what is left.
func (c *socket) offerSlots(ctx context.Context) error {
	body := map[string]any{"calls": 1, "claim": c.claim}
	for {
		select {
		case c.slots <- struct{}{}:
			c.credited.Add(1)
		case <-ctx.Done():
			time.AfterFunc(shutdownTimeout, func() { _ = c.conn.CloseNow() })
			return c.credit(stopID, map[string]any{"stop": true})
		}
		if err := c.credit("", body); err != nil {
			return err
		}
		// The server keeps the claim for the rest of the connection.
		delete(body, "claim")
	}
}

// ping notices a connection that has died without being closed.
func (c *socket) ping(ctx context.Context) error {
	for sleep(ctx, pingInterval) {
		waiting, cancel := context.WithTimeout(context.WithoutCancel(ctx), pingInterval)
		err := c.conn.Ping(waiting)
		cancel()
		if err != nil {
			return err
		}
	}
	return nil
}
