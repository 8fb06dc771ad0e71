package directory

import (
	"context"
	"crypto/subtle"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
)

// ConfiguredAdmin holds the admin token that the node was started with. It has no credential in the log.
var ConfiguredAdmin = access.Principal{Actor: event.KeyActor("admin"), Role: access.Admin}

// Authenticate returns the holder of a bearer token.
func (d *Directory) Authenticate(ctx context.Context, token string) (access.Principal, error) {
	if d.adminToken != "" && subtle.ConstantTimeCompare([]byte(token), []byte(d.adminToken)) == 1 {
		return ConfiguredAdmin, nil
	}
	if login, isLogin := access.AsLoginToken(token); isLogin {
		return d.confirmLogin(ctx, access.Principal{LoginToken: login})
	}
	id, genuine := d.masterKey.Credential(token)
	if !genuine {
		return access.Principal{}, control.UnknownToken()
	}
	return d.Confirm(ctx, access.Principal{Credential: id})
}

// AuthenticateAgent returns an agent that the broker has vouched for.
func (d *Directory) AuthenticateAgent(ctx context.Context, id string) (access.Principal, error) {
	return d.Confirm(ctx, access.Principal{Actor: event.AgentActor(id)})
}

// Confirm checks that a caller who has been connected for a while is still
// allowed in, and returns them as they are now.
func (d *Directory) Confirm(ctx context.Context, caller access.Principal) (confirmed access.Principal, err error) {
	if caller == ConfiguredAdmin {
		return caller, nil
	}
	if caller.LoginID != "" {
		return d.confirmLogin(ctx, caller)
	}
	err = d.Check(ctx, func(state *control.State) (refusal error) {
		if confirmed, refusal = d.confirm(state, caller); refusal != nil {
			return refusal
		}
		return checkNotPersonal(state, confirmed)
	})
	return confirmed, err
}

// ConfirmFresh is Confirm for what must not slip past a freeze on another node. It returns the state that it went by.
func (d *Directory) ConfirmFresh(ctx context.Context, caller access.Principal) (*control.State, error) {
	state, err := d.Fresh(ctx)
	if err != nil || caller == ConfiguredAdmin {
		return state, err
	}
	if _, err = d.confirm(state, caller); err != nil || caller.LoginID == "" {
		return state, err
	}
	current, err := d.Logins.Current(ctx, caller.LoginID)
	if err != nil {
		return state, err
	}
	return state, checkSameRole(caller, current)
}

// Connected is a caller who is confirmed again and again, by one goroutine at a time.
type Connected struct {
	access.Principal
	confirmedAt int64
}

// Reconfirm is Confirm, which an agent is spared while the control stream stands still. A key can expire even then.
func (d *Directory) Reconfirm(ctx context.Context, caller *Connected) error {
	if caller.Principal == ConfiguredAdmin {
		return nil
	}
	latest, err := d.since(ctx, time.Now().Add(-maxStaleness))
	if err != nil {
		return err
	}
	if _, isAgent := caller.Actor.Agent(); isAgent && latest.Next == caller.confirmedAt {
		return nil
	}
	confirmed, err := d.Confirm(ctx, caller.Principal)
	if err != nil {
		return err
	}
	*caller = Connected{confirmed, latest.Next}
	return nil
}

// CatchUp makes this node's later answers reflect a position that any node gave out.
func (d *Directory) CatchUp(ctx context.Context, position event.Position) error {
	if err := d.node.NotePosition(ctx, position); err != nil {
		return err
	}
	_, err := d.Fresh(ctx)
	return err
}

// CheckInbox refuses a caller who is not that agent and lacks the permission, and an agent that never registered.
func (d *Directory) CheckInbox(ctx context.Context, by access.Principal, agent string, permission access.Permission) error {
	if by.Is(agent) {
		return nil
	}
	if err := by.NeedSelfOr(agent, permission); err != nil {
		return err
	}
	return d.Check(ctx, func(state *control.State) error {
		_, err := state.Agents.Known(agent)
		return err
	})
}

// Approver is a person, with the groups that they have now. If an agent is named, it has any sanction on that agent too.
func (d *Directory) Approver(ctx context.Context, by access.Principal, agent string) (approval.Approver, *control.State, error) {
	state, err := d.ConfirmFresh(ctx, by)
	if err != nil {
		return approval.Approver{}, nil, err
	}
	groups, err := d.GroupsOf(ctx, state, by)
	if err != nil {
		return approval.Approver{}, nil, err
	}
	approver := approval.Approver{Principal: by, Groups: groups}
	if agent != "" {
		_, approver.Sanction = state.Agents.PrincipalOf(agent)
	}
	return approver, state, nil
}
