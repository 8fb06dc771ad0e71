// Package rotation changes the master key of a running mesh, and retires the keys before it.
//
// A rotation takes three steps, and a kill between any two loses nothing. First the new key is where every node
// will find it at its next start. Then one append makes it the current key. Last, a reactor seals again what can be.
package rotation

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
	"github.com/parley/parley/handlers/reactor"
)

// finishInterval is how often the reactor looks for a rotation to finish. A look reads nothing from the log.
const finishInterval = 500 * time.Millisecond

// KeyFile is master.key.
type KeyFile interface {
	// MasterKeys returns its text.
	MasterKeys() (string, error)
	// AddMasterKey adds a random key, and returns the key's fingerprint once it would outlast a power cut.
	AddMasterKey() (string, error)
}

// Service is the feature.
type Service struct {
	Node      *command.Node
	Directory *directory.Directory
	MasterKey access.MasterKey
	Rotations *command.Streams[access.Rotations]
	RollCalls *command.Streams[access.Roll]
	// KeyFile is nil if the keys come from the environment.
	KeyFile KeyFile
	// Reseal seals under the current key all that the features can seal again. It is safe to run twice.
	Reseal func(context.Context) error
	// SaveAdminToken writes this node's admin.token anew.
	SaveAdminToken func(context.Context) error

	// rotating is held for a whole rotation, and saving while admin.token is written for the generation saved.
	rotating, saving sync.Mutex
	saved            int
	// unsure says that a rotation may have been stored that this node has not moved to.
	unsure atomic.Bool
	// swept is the retirement whose agents' tokens are known to be revoked.
	swept atomic.Int64
	// failure says why the last try at finishing a rotation failed on this node.
	failure atomic.Pointer[string]
}

// Reactors are this feature's.
func (s *Service) Reactors() []*reactor.Reactor {
	return []*reactor.Reactor{reactor.Every("rotation", finishInterval, s.finish)}
}
