package directory

import (
	"context"
	"errors"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers/command"
)

// errOtherGeneration stops a change while the node and the control stream differ on the master key.
var errOtherGeneration error = fault.Unavailable.New("the master key is being changed")

// FollowRotations brings a master key up to date with a log, after which it opens all that the log holds.
// It needs nothing else of a node. If the key is not the log's, the error is an access.ErrMissingKey.
func FollowRotations(ctx context.Context, log command.Reader, mesh string, key access.MasterKey) (access.Rotations, error) {
	first, err := log.Read(ctx, control.Streams.Stream(mesh, control.StreamID), 0, 1)
	if err != nil || len(first) == 0 {
		return nil, command.LogError(err)
	}
	founding, err := control.Streams.Decode(first[0].Bytes)
	if err != nil {
		return nil, err
	}
	origin, _ := founding.Fact.(control.MeshCreated)
	var rotations access.Rotations
	for stream := access.RotationStreams.Stream(mesh, access.RotationStreamID); ; {
		records, err := log.Read(ctx, stream, int64(len(rotations)), command.ReadPage)
		if err != nil {
			return nil, command.LogError(err)
		}
		if len(records) == 0 {
			return rotations, key.Follow(origin.MasterKey, rotations)
		}
		for _, record := range records {
			e, err := access.RotationStreams.Decode(record.Bytes)
			if err != nil {
				return nil, err
			}
			rotations = rotations.Evolve(e)
		}
	}
}

// Rotations brings this node's master key up to date, and returns how it came to be the current one.
func (d *Directory) Rotations(ctx context.Context) (access.Rotations, error) {
	rotations, err := FollowRotations(ctx, d.node.Log, d.node.Mesh, d.masterKey)
	if errors.Is(err, access.ErrMissingKey) {
		return nil, fault.Unavailable.New("this node does not have the mesh's current master key").Because(err)
	}
	return rotations, err
}

// Adopt is Rotations, and also tells the control stream of any that it lacks. Whichever node comes first does that.
func (d *Directory) Adopt(ctx context.Context) error {
	rotations, err := d.Rotations(ctx)
	if err != nil {
		return err
	}
	err = d.streams.Apply(ctx, control.StreamID, func(state control.State, _ time.Time) ([]event.Fact, error) {
		return state.Adopt(rotations), nil
	})
	if err != nil {
		return err
	}
	_, err = d.Fresh(ctx)
	return err
}

// keepUp makes the master key what a state calls for, before any request is let in on that state.
func (d *Directory) keepUp(ctx context.Context, keys control.MasterKeys) error {
	if keys.Generation() > d.masterKey.Generation() {
		if _, err := d.Rotations(ctx); err != nil {
			return err
		}
	}
	d.masterKey.Retire(keys.Retired)
	return nil
}

// Blinded is a request with secrets in it. It returns the request as its digest may see it.
type Blinded func(blind access.Blinder) any

// executeBlinded runs a command whose digest depends on the master key. A first request is always stored under the
// current key. A conflict shows that the idempotency key has been used, and that may have been under an earlier one.
func (d *Directory) executeBlinded(ctx context.Context, by command.Caller, request Blinded, decide command.Decision[control.State]) (result Outcome, err error) {
	for blind := range d.masterKey.Blinders() {
		if result, err = d.execute(ctx, by, request(blind), decide); !errors.Is(err, fault.IdempotencyConflict) {
			break
		}
	}
	return result, err
}
