package action

import (
	"time"

	"github.com/parley/parley/domain/canon"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

// NonceStreams has one stream for each nonce that an agent has used.
var NonceStreams = event.Category{Name: "nonce", Loading: event.LastEvent, Facts: []event.Fact{NonceUsed{}}}

// maxSkew is how far the time of a request with a nonce may be from the server's.
const maxSkew = 5 * time.Minute

// NonceUsed records that no other request of the agent may have the nonce.
type NonceUsed struct {
	AgentID string `json:"agent_id"`
}

func (f NonceUsed) Header() event.Envelope {
	return event.Envelope{Type: "parley.nonce.used.v1", Subject: f.AgentID}
}

// NonceID names the stream of a nonce, and refuses one whose request is too old or too new. A request need not say when it was made.
func NonceID(agent, nonce string, madeAt, now time.Time) (string, error) {
	if !madeAt.IsZero() && now.Sub(madeAt).Abs() > maxSkew {
		return "", fault.Replayed.At("timestamp", "is more than %s from the server's time", maxSkew)
	}
	return canon.ShortSum(agent + "\x00" + nonce), nil
}
