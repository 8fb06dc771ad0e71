package main

import (
	"context"
	"fmt"
	"net/http"

	"github.com/coder/websocket"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// parleySocket sends and reads over WebSocket.
type parleySocket struct{ parley }

func overWebSocket(p parley) bus { return parleySocket{p} }

type frame struct {
	Type    string         `json:"type"`
	Cursor  string         `json:"cursor"`
	Event   cloudEvent     `json:"event"`
	Problem jsontext.Value `json:"problem"`
}

type socket struct{ *websocket.Conn }

func (p parleySocket) dial(ctx context.Context, id string) (socket, error) {
	c, err := p.register(ctx, id)
	if err != nil {
		return socket{}, err
	}
	//nolint:bodyclose // The library owns the response of an upgrade.
	conn, _, err := websocket.Dial(ctx, c.url+"/v1/agents/"+id+"/connect",
		&websocket.DialOptions{HTTPHeader: http.Header{"Authorization": {"Bearer " + c.token}}})
	if err == nil {
		context.AfterFunc(ctx, func() { _ = conn.CloseNow() })
	}
	return socket{conn}, err
}

func (s socket) write(ctx context.Context, format string, args ...any) error {
	return s.Write(ctx, websocket.MessageText, fmt.Appendf(nil, format, args...))
}

func (s socket) read(ctx context.Context) (f frame, err error) {
	_, data, err := s.Read(ctx)
	if err != nil {
		return f, err
	}
	if err = json.Unmarshal(data, &f); err == nil && f.Type == "problem" {
		err = fmt.Errorf("refused: %s", f.Problem)
	}
	return f, err
}

func (p parleySocket) sender(ctx context.Context, number int) (sendFunc, error) {
	s, err := p.dial(ctx, senderID(number))
	return func(ctx context.Context, payload []byte) error {
		if err := s.write(ctx, `{"command":"send","id":1,"body":%s}`, letter(payload)); err != nil {
			return err
		}
		_, err := s.read(ctx)
		return err
	}, err
}

func (p parleySocket) reader(ctx context.Context) (readFunc, error) {
	const giveCredit = `{"command":"credit","body":{"count":%d}}`
	s, err := p.dial(ctx, readerID)
	if err != nil {
		return nil, err
	}
	connected, disconnect := context.WithCancelCause(ctx)
	arrived, acked := make(chan frame, readBatch), make(chan frame, 1)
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
