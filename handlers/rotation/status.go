package rotation

import (
	"context"
	"strings"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers/command"
)

// MasterKeyStatus is how the mesh stands with its master keys. It shows none of them.
type MasterKeyStatus struct {
	Keys     []MasterKeyInfo `json:"keys" doc:"Oldest first. The last is the current one."`
	Finished bool            `json:"finished" doc:"Whether the last rotation is."`
	Failure  string          `json:"failure,omitzero" doc:"Why it is not, if this node has tried to finish it. It keeps trying."`

	OldTokens     control.TokenList  `json:"old_tokens" doc:"Those of earlier master keys that still work. A retirement would end them."`
	CurrentTokens control.TokenList  `json:"current_tokens" doc:"Those of the current master key."`
	EndedTokens   control.TokenList  `json:"ended_tokens" doc:"Those that the last retirement ended."`
	OldSecrets    control.SecretList `json:"old_secrets" doc:"Those that were set under an earlier master key, and that its holder can read in the log."`
}

// MasterKeyInfo describes one master key.
type MasterKeyInfo struct {
	Generation  int                    `json:"generation"`
	Fingerprint string                 `json:"fingerprint"`
	Status      control.MasterKeyState `json:"status" enum:"current,accepted,retiring,retired"`
	RotatedAt   time.Time              `json:"rotated_at,omitzero" doc:"When the mesh moved to it."`
	RotatedBy   event.Actor            `json:"rotated_by,omitzero"`
}

// Status is for a caller who may read everything.
func (s *Service) Status(ctx context.Context, by command.Caller) (MasterKeyStatus, error) {
	if err := by.Need(access.ReadAll); err != nil {
		return MasterKeyStatus{}, err
	}
	return s.status(ctx)
}

func (s *Service) status(ctx context.Context) (MasterKeyStatus, error) {
	state, err := s.Directory.Fresh(ctx)
	if err != nil {
		return MasterKeyStatus{}, err
	}
	rotations, err := s.Rotations.State(ctx, access.RotationStreamID)
	if err != nil {
		return MasterKeyStatus{}, err
	}
	keys, now := state.MasterKeys, s.Node.Now()
	current := keys.Generation()
	status := MasterKeyStatus{
		Keys:     []MasterKeyInfo{{Generation: 1, Fingerprint: state.Origin.MasterKey, Status: keys.StateOf(1)}},
		Finished: keys.IsFinished(), EndedTokens: endedTokens(state),
		OldTokens: state.WorkingTokens(1, current-1, now), CurrentTokens: state.WorkingTokens(current, current, now),
	}
	for _, r := range rotations[:keys.Rotations] {
		status.Keys = append(status.Keys, MasterKeyInfo{r.Generation, r.To(), keys.StateOf(r.Generation), r.At, r.By})
	}
	status.OldSecrets = state.SecretsBefore(status.Keys[current-1].Fingerprint, now)
	if failure := s.failure.Load(); failure != nil && !status.Finished {
		status.Failure = *failure
	}
	return status, nil
}

// endedTokens says of each whether it has been renewed by now, so that an operator sees what is left to do.
func endedTokens(state *control.State) control.TokenList {
	ended := control.TokenList{Items: []control.HeldToken{}, Count: state.MasterKeys.Ended.Count}
	for _, token := range state.MasterKeys.Ended.Items {
		key, isKey := strings.CutPrefix(string(token.Holder), "key:")
		token.Renewed = isKey && state.CredentialOf(key, state.MasterKeys.Generation()) != ""
		ended.Items = append(ended.Items, token)
	}
	return ended
}
