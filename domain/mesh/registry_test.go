package mesh

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/parley/parley/domain/event"
)

func TestACapabilityThatNobodyHasTakesNoMemory(t *testing.T) {
	var r Registry
	for _, capability := range []string{"a", "b", "c"} {
		r = r.Evolve(event.Event{Fact: Registered{AgentID: "alice", Capabilities: []string{capability}}})
	}
	assert.Equal(t, []int{1}, slices.Collect(r.holders.After("")))
}
