package handlers

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/mesh"
)

// relistInterval bounds how long a login that was changed behind Parley's back stays so.
const relistInterval = time.Minute

// checkTransport refuses a registration whose answer could not be made.
func (a *App) checkTransport(registration mesh.Registration) error {
	if registration.Transport != mesh.TransportAMQP {
		return nil
	}
	if a.config.Broker == nil {
		return errNoBroker()
	}
	// The management API comes first: without it there may be no vhost to connect to.
	health := a.config.Broker.Health()
	return cmp.Or(health["broker_management"], health["broker"])
}

func errNoBroker() error {
	return fault.InvalidField.At("transport", "this server has no broker; start it with --amqp")
}

// BrokerHealth gives the state of each part of the broker, if there is one; nil is good.
func (a *App) BrokerHealth() map[string]error {
	if a.config.Broker == nil {
		return nil
	}
	return a.config.Broker.Health()
}

// provide makes a new token's queue and login now, so that the answer to its
// registration can be used at once. If this fails, the reactors catch up.
func (a *App) provide(ctx context.Context, login Login) (*AMQPAccess, error) {
	broker := a.config.Broker
	if broker == nil {
		return nil, errNoBroker()
	}
	// A repeat of an old registration must not bring a withdrawn login back.
	if err := a.checkLogin(ctx, login); err != nil {
		return nil, err
	}
	if err := broker.DeclareInbox(ctx, login.Agent); err != nil {
		return nil, err
	}
	access, err := broker.Grant(ctx, login, a.config.MasterKey.Token(login.Credential))
	if err != nil {
		return nil, err
	}
	// Nor may one stay that was withdrawn while it was being granted.
	if err := a.checkLogin(ctx, login); fault.Temporary(err) {
		return nil, err
	} else if err != nil {
		return nil, errors.Join(err, broker.Withdraw(ctx, login))
	}
	return &access, nil
}

func (a *App) checkLogin(ctx context.Context, login Login) error {
	state, err := a.directory.fresh(ctx)
	if err != nil {
		return err
	}
	token, _ := state.Agents.Token(login.Credential)
	return state.Agents.MayUseBroker(token)
}

// loginKeeper is the reactor that makes the broker's logins those that the log calls for.
type loginKeeper struct {
	app *App
	// These say what the broker and the control stream were when they last agreed.
	epoch, revision int64
	agreedAt        time.Time
	wanted          map[Login]bool
	brokered        int
}

func (k *loginKeeper) reconcile(ctx context.Context) error {
	broker := k.app.config.Broker
	epoch := broker.Epoch()
	trusted := epoch == k.epoch && time.Since(k.agreedAt) < relistInterval
	snap, err := k.app.control.current(ctx, k.app.control.name(control.StreamID))
	if err != nil || (trusted && snap.next == k.revision) {
		return err
	}
	if wanted, brokered := loginsOf(snap.state); trusted && brokered == k.brokered && maps.Equal(wanted, k.wanted) {
		k.revision = snap.next
		return nil
	}

	// The list comes before the state, so that it has no login newer than that.
	k.agreedAt = time.Time{}
	existing, err := broker.Logins(ctx)
	if err != nil {
		return err
	}
	if snap, err = k.app.control.current(ctx, k.app.control.name(control.StreamID)); err != nil {
		return err
	}
	wanted, brokered := loginsOf(snap.state)
	missing := maps.Clone(wanted)
	for login, intact := range existing {
		if intact {
			delete(missing, login)
		}
		if !wanted[login] {
			if err := broker.Withdraw(ctx, login); err != nil {
				return err
			}
		}
	}
	for login := range missing {
		if _, err := broker.Grant(ctx, login, k.app.config.MasterKey.Token(login.Credential)); err != nil {
			return err
		}
	}
	*k = loginKeeper{k.app, epoch, snap.next, time.Now(), wanted, brokered}
	return nil
}

// loginsOf returns the logins that should exist, and how many tokens may ever have had one.
func loginsOf(state control.State) (wanted map[Login]bool, brokered int) {
	wanted = map[Login]bool{}
	for token := range state.Agents.AllTokens() {
		if agent, _ := state.Agents.Agent(token.AgentID); agent.EverBrokered {
			if brokered++; state.Agents.MayUseBroker(token) == nil {
				wanted[Login{token.AgentID, token.ID}] = true
			}
		}
	}
	return wanted, brokered
}
