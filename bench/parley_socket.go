package main

import (
	"context"
	"fmt"
	"net"
	"net/http"

	"github.com/coder/websocket"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/parley/parley/internal/joined"
)

const giveCredit = `{"command":"credit","body":{"count":%d}}`

// parleySocket sends and reads over WebSocket.
type parleySocket struct{ parley }

func overWebSocket(p parley) bus { return parleySocket{p} }

type frame struct {
	Type    string         `json:"type"`
	Cursor  string         `json:"cursor"`
	Event   cloudEvent     `json:"event"`
	Problem jsontext.Value `json:"problem"`
}

// joinedConn sends in one write whatever came during the last, as the NATS client does.
type joinedConn struct {
	net.Conn
	out *joined.Writer
}

func (c joinedConn) Write(p []byte) (int, error) { return c.out.Write(p) }

func dialJoined(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	return joinedConn{conn, joined.NewWriter(conn)}, err
}

// socket closes when the context of its dial ends, which is cheaper than one for each frame.
type socket struct{ *websocket.Conn }

func (p parleySocket) dial(ctx context.Context, id string, client *http.Client) (socket, error) {
	c, err := p.register(ctx, id)
	c.client.CloseIdleConnections()
	if err != nil {
		return socket{}, err
	}
	//nolint:bodyclose // The library owns the response of an upgrade.
	conn, _, err := websocket.Dial(ctx, c.url+"/v1/agents/"+id+"/connect",
		&websocket.DialOptions{HTTPClient: client, HTTPHeader: http.Header{"Authorization": {"Bearer " + c.token}}})
	if err != nil {
		return socket{}, err
	}
	context.AfterFunc(ctx, func() { _ = conn.CloseNow() })
	return socket{conn}, nil
}

func (s socket) write(ctx context.Context, format string, args ...any) error {
	return s.Write(context.WithoutCancel(ctx), websocket.MessageText, fmt.Appendf(nil, format, args...))
}

func (s socket) read(ctx context.Context) (f frame, err error) {
	_, data, err := s.Read(context.WithoutCancel(ctx))
	if err != nil {
		return f, err
	}
	if err := json.Unmarshal(data, &f); err != nil {
		return f, err
	}
	if f.Type == "problem" {
		return f, fmt.Errorf("refused: %s", f.Problem)
	}
	return f, nil
}

func (p parleySocket) sender(ctx context.Context, number, window int) (sendFunc, error) {
	run, err := p.pipeline(ctx, senderID(number), window)
	return func(ctx context.Context, payload []byte) error { return run(ctx, "send", letter(payload)) }, err
}

// pipeline registers an agent. The function that it returns leaves up to window of its commands unanswered.
func (p parleySocket) pipeline(ctx context.Context, id string, window int) (func(ctx context.Context, command string, body []byte) error, error) {
	client := http.DefaultClient
	if window > 1 {
		client = &http.Client{Transport: &http.Transport{DialContext: dialJoined}}
	}
	s, err := p.dial(ctx, id, client)
	unanswered := 0
	return func(ctx context.Context, command string, body []byte) error {
		if err := s.write(ctx, `{"command":%q,"id":1,"body":%s}`, command, body); err != nil {
			return err
		}
		if unanswered++; unanswered < window {
			return nil
		}
		// Replies come in the order of their commands.
		unanswered--
		_, err := s.read(ctx)
		return err
	}, err
}

func (p parleySocket) reader(ctx context.Context) (readFunc, error) {
	s, err := p.dial(ctx, readerID, nil)
	if err != nil {
		return nil, err
	}
	connected, disconnect := context.WithCancelCause(ctx)
	arrived := make(chan frame, readBatch)
	acked := make(chan frame, 1)
	go func() {
		for {
			switch f, err := s.read(connected); {
			case err != nil:
				disconnect(err)
				return
			case f.Type == "event":
				arrived <- f
			default:
				acked <- f
			}
		}
	}()
	return func(ctx context.Context, receive func([]byte) error) error {
		defer context.AfterFunc(ctx, func() { disconnect(ctx.Err()) })()
		last, count, err := takeArrived(connected, arrived, func(f frame) error { return receive(f.Event.Data) })
		if err != nil {
			return err
		}
		if err := s.write(ctx, giveCredit, count); err != nil {
			return err
		}
		if err := s.write(ctx, `{"command":"ack","id":1,"body":{"cursor":%q}}`, last.Cursor); err != nil {
			return err
		}
		_, _, err = takeArrived(connected, acked, func(frame) error { return nil })
		return err
	}, s.write(ctx, giveCredit, readBatch)
}
