package websocket

import (
	"github.com/parley/parley/adapters/connection"
	"github.com/parley/parley/adapters/edge"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/trust"
)

// commandFrame is what an agent sends.
type commandFrame struct {
	Command        string     `json:"command"`
	ID             codec.Raw  `json:"id"`
	IdempotencyKey string     `json:"idempotency_key"`
	Work           trust.Work `json:"work"`
	Body           codec.Raw  `json:"body"`
}

// requestFrame is what a caller sends in place of an HTTP request.
type requestFrame struct {
	commandFrame

	Wait string `json:"wait"`
}

// serverFrame is a reply, a problem, or word that a call is withdrawn.
type serverFrame struct {
	Type    string        `json:"type"`
	ID      codec.Raw     `json:"id,omitzero"`
	Body    any           `json:"body,omitzero"`
	Problem *edge.Problem `json:"problem,omitzero"`
}

func decodeCommand(data []byte) (connection.Command, error) {
	var frame commandFrame
	if err := codec.Decode(data, &frame); err != nil {
		return connection.Command{ID: idOf(data)}, err
	}
	return frame.command(), nil
}

func decodeRequest(data []byte) (connection.Command, error) {
	var frame requestFrame
	if err := codec.Decode(data, &frame); err != nil {
		return connection.Command{ID: idOf(data)}, err
	}
	request := frame.command()
	request.Wait = frame.Wait
	return request, nil
}

func (f *commandFrame) command() connection.Command {
	return connection.Command{ID: f.ID, Name: f.Command, Body: f.Body, IdempotencyKey: f.IdempotencyKey, Work: f.Work}
}

// idOf finds the id of a frame that may be wrong in another way.
func idOf(data []byte) codec.Raw {
	var identified struct {
		ID codec.Raw `json:"id"`
	}
	if codec.DecodeStored(data, &identified) != nil {
		return nil
	}
	return identified.ID
}
