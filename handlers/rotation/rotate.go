package rotation

import (
	"context"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers/command"
)

// RotationRequest asks for a new master key.
type RotationRequest struct { //nolint:revive // The name is the schema's.
	Retire bool `json:"retire,omitzero" doc:"Also end every token that an earlier master key made, at the same moment. It is for a key that has leaked."`
}

// Rotate makes a new master key the current one. The rotation is finished in the background.
func (s *Service) Rotate(ctx context.Context, by command.Caller, request RotationRequest) (MasterKeyChange, error) {
	if err := by.Need(access.Administer); err != nil {
		return MasterKeyChange{}, err
	}
	if request.Retire {
		if err := control.MayRetire(by.Principal); err != nil {
			return MasterKeyChange{}, err
		}
	}
	if !s.rotating.TryLock() {
		return MasterKeyChange{}, fault.Unavailable.New("another rotation is under way")
	}
	defer s.rotating.Unlock()

	// A command that stores nothing finds a repeat out, before a key is made for it.
	rotated, isRepeat, err := s.store(ctx, by, request, command.Record[access.Rotations]())
	if err == nil && !isRepeat {
		rotated, err = s.rotate(ctx, by, request)
	}
	if err != nil {
		return MasterKeyChange{}, err
	}
	// The node must move to the key even if the caller has gone.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), command.CommitTimeout)
	defer cancel()
	if err := s.catchUp(ctx); err != nil {
		return MasterKeyChange{}, err
	}
	s.unsure.Store(false)
	if !request.Retire {
		status, err := s.status(ctx)
		return MasterKeyChange{MasterKeyStatus: status}, err
	}
	return s.afterRetirement(ctx, by, rotated.Generation)
}

func (s *Service) rotate(ctx context.Context, by command.Caller, request RotationRequest) (access.Rotated, error) {
	fingerprint, err := s.nextKey(ctx)
	if err != nil {
		return access.Rotated{}, err
	}
	next, err := s.MasterKey.RotateTo(fingerprint)
	if err != nil {
		return access.Rotated{}, err
	}
	next.Retire = request.Retire
	// A rotation that came first may have retired the caller's token. One that comes after this check makes Add refuse.
	if err := s.Directory.Adopt(ctx); err != nil {
		return access.Rotated{}, err
	}
	if _, err := s.Directory.ConfirmFresh(ctx, by.Principal); err != nil {
		return access.Rotated{}, err
	}
	s.unsure.Store(true)
	rotated, _, err := s.store(context.WithoutCancel(ctx), by, request, func(all access.Rotations, _ time.Time) ([]event.Fact, error) {
		return all.Add(next)
	})
	return rotated, err
}

func (s *Service) store(
	ctx context.Context, by command.Caller, request RotationRequest, decide command.Decision[access.Rotations],
) (_ access.Rotated, stored bool, _ error) {
	result, err := s.Rotations.Execute(ctx, access.RotationStreamID, command.Command[access.Rotations]{
		By: by, Request: command.Named("master_key.rotate", request), Decide: decide,
	})
	rotated, stored := command.FactOf[access.Rotated](result.Events)
	return rotated, stored, err
}

// nextKey returns the fingerprint of an unused key that every live node has. The key itself never
// passes through the log or the API, where whoever has stolen the old one could get at it.
func (s *Service) nextKey(ctx context.Context) (string, error) {
	if err := s.readKeyFile(); err != nil {
		return "", fault.RotationRefused.New("%s", err)
	}
	roll, err := s.callRoll(ctx)
	if err != nil {
		return "", err
	}
	if next, err := roll.NextKey(); err != nil || next != "" {
		return next, err
	}
	const makeOne = "make one with 'openssl rand -hex 32'"
	switch {
	case len(roll) > 1:
		return "", fault.RotationRefused.New("none of the %d nodes has a new master key; %s, and on each node add it to master.key, "+
			"or restart with PARLEY_KEY=OLD,NEW", len(roll), makeOne)
	case s.KeyFile == nil:
		return "", fault.RotationRefused.New("the master key comes from PARLEY_KEY, where the server cannot keep a new one; %s, "+
			"and restart with PARLEY_KEY=OLD,NEW", makeOne)
	}
	made, err := s.KeyFile.AddMasterKey()
	if err != nil {
		return "", fault.RotationRefused.New("the server cannot keep a new master key: %s; %s, and add it to master.key", err, makeOne)
	}
	return made, s.readKeyFile()
}

func (s *Service) readKeyFile() error {
	if s.KeyFile == nil {
		return nil
	}
	text, err := s.KeyFile.MasterKeys()
	if err != nil {
		return err
	}
	return s.MasterKey.Give(text)
}
