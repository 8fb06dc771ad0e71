package erasure

import (
	"time"

	"github.com/parley/parley/domain/event"
)

// ErasureListLine is one of a list of erasures. The first has LogID and the last has End.
// Between them each erasure has a line of its own, and then lines of its events.
type ErasureListLine struct { //nolint:revive // It is the name in the OpenAPI document.
	LogID   string           `json:"log_id,omitzero" doc:"Tells this mesh's log from any other."`
	Erasure *ErasureOrigin   `json:"erasure,omitzero" nullable:"false"`
	Events  []event.Ref      `json:"events,omitzero"`
	Slots   map[string][]int `json:"slots,omitzero" doc:"Their keys, by pool."`
	End     bool             `json:"end,omitzero" doc:"The list is whole."`
}

// ErasureOrigin says who asked for an erasure, and why.
type ErasureOrigin struct { //nolint:revive // It is the name in the OpenAPI document.
	ID          string      `json:"id"`
	Reason      string      `json:"reason"`
	RequestedBy event.Actor `json:"requested_by"`
	RequestedAt time.Time   `json:"requested_at"`
}
