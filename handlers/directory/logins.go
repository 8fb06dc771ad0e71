package directory

import (
	"context"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/login"
)

// Logins knows what role and groups a person who has signed on has now. Both methods refuse a login that gives no access.
type Logins interface {
	// Current only reads the log.
	Current(ctx context.Context, id string) (login.Login, error)
	// Renewed may also ask the provider, and store its answer.
	Renewed(ctx context.Context, token access.LoginToken) (login.Login, error)
}

// CheckKey refuses a key that has ended.
func (d *Directory) CheckKey(ctx context.Context, id string) error {
	return d.Check(ctx, func(state *control.State) error {
		_, err := d.confirm(state, access.Principal{Credential: id, Tokenless: true})
		return err
	})
}

// confirmLogin is Confirm for a person who has signed on.
func (d *Directory) confirmLogin(ctx context.Context, caller access.Principal) (access.Principal, error) {
	var (
		current login.Login
		err     error
	)
	if caller.LoginToken != "" {
		current, err = d.Logins.Renewed(ctx, caller.LoginToken)
	} else {
		current, err = d.Logins.Current(ctx, caller.LoginID)
	}
	if err != nil {
		return access.Principal{}, err
	}
	if err := checkSameRole(caller, current); err != nil {
		return access.Principal{}, err
	}
	if err := d.CheckKey(ctx, current.KeyID); err != nil {
		return access.Principal{}, err
	}
	return current.Principal(caller.LoginToken), nil
}

// checkNotPersonal refuses a caller who has a person's key without a login, such as a Slack user who is mapped to it.
func checkNotPersonal(state *control.State, caller access.Principal) error {
	// Agents make most requests, and are spared the lookup.
	if _, isAgent := caller.Actor.Agent(); isAgent {
		return nil
	}
	if key, _ := state.Keys.Key(caller.Credential); key.IsPersonal() {
		return fault.Unauthenticated.New("the key %s stands for a person, and works only when they sign on", key.ID)
	}
	return nil
}

// checkSameRole ends whatever was let in under another role, be it a stream, a socket or a request on its way.
func checkSameRole(caller access.Principal, current login.Login) error {
	if caller.Role != "" && caller.Role != current.Role {
		return fault.Unauthenticated.New("your role has changed from %s to %s; make the request again", caller.Role, current.Role)
	}
	return nil
}

// GroupsOf returns the approver groups that a caller is in. It appends nothing, so a command may gather it.
func (d *Directory) GroupsOf(ctx context.Context, state *control.State, by access.Principal) ([]string, error) {
	if by.LoginID == "" {
		key, _ := state.Keys.Key(by.Credential)
		return key.Groups, nil
	}
	current, err := d.Logins.Current(ctx, by.LoginID)
	if err != nil {
		return nil, err
	}
	return current.Groups, checkSameRole(by, current)
}
