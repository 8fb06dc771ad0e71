package packages

import (
	"context"
	"slices"
	"time"

	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/packaging"
	"github.com/parley/parley/handlers/command"
)

// sweep clears up after nodes that were killed, this one included: it records the end of their processes and deployments,
// revokes their tokens, and removes the files of packages that were uninstalled meanwhile.
func (s *Service) sweep(ctx context.Context, state *control.State) error {
	s.removeUninstalled(state)
	if err := s.showLife(ctx); err != nil {
		return err
	}
	held, err := s.endLostProcesses(ctx, state)
	if err != nil {
		return err
	}
	if err := s.revokeAllBut(ctx, state, held); err != nil {
		return err
	}
	return s.failLostDeployments(ctx, state)
}

func (s *Service) removeUninstalled(state *control.State) {
	installs := map[string]bool{}
	for _, r := range s.runners.all() {
		installs[r.install] = true
	}
	for p := range state.Packages.After("") {
		installs[p.Install] = true
	}
	if err := s.Host.KeepOnly(installs); err != nil {
		s.Node.Logger.Warn().Err(err).Msg(filesLeft)
	}
}

func (s *Service) showLife(ctx context.Context) error {
	if s.AllowExec && !s.Node.IsAlone() {
		if err := s.Hosts.Apply(ctx, s.NodeID, command.Record[command.Stateless](packaging.HostSeen{Node: s.NodeID})); err != nil {
			return err
		}
	}
	now := s.Node.Now()
	if now.Sub(s.lastSweep) > 2*packaging.HostInterval {
		s.watchingSince = now
	}
	s.lastSweep = now
	return nil
}

func (s *Service) isGone(ctx context.Context, node string) (bool, error) {
	seen, err := s.Hosts.Last(ctx, node)
	return err == nil && packaging.IsHostGone(seen.Recorded, s.watchingSince, s.Node.Now()), err
}

// endLostProcesses returns the tokens of the others.
func (s *Service) endLostProcesses(ctx context.Context, state *control.State) (held []string, _ error) {
	// What the runners have is read before the view and after it, so that no launch which begins or ends meanwhile is taken for lost.
	held = s.heldTokens()
	if err := s.Node.AwaitView(ctx, s.View); err != nil {
		return nil, err
	}
	processes, err := s.View.AllProcesses(ctx)
	if err != nil {
		return nil, err
	}
	held = append(held, s.heldTokens()...)
	for _, process := range processes {
		if slices.Contains(held, process.TokenID) {
			continue
		}
		isLost, err := s.isLost(ctx, state.Packages.Any(process.Package), process)
		if err != nil {
			return nil, err
		}
		if !isLost {
			held = append(held, process.TokenID)
		} else if process.IsUp() {
			if err := s.record(ctx, packaging.Exited{Launch: process.Launch, Ending: packaging.Ending{Reason: "its node ended"}}); err != nil {
				return nil, err
			}
		}
	}
	return held, nil
}

func (s *Service) heldTokens() (tokens []string) {
	for _, r := range s.runners.all() {
		for _, replica := range r.liveReplicas() {
			tokens = append(tokens, replica.token)
		}
	}
	return tokens
}

// isLost judges a process that no runner here has. If its node is only cut off, that replaces it when it finds the token revoked.
func (s *Service) isLost(ctx context.Context, p packaging.Package, process packaging.Process) (bool, error) {
	switch {
	case s.isOwn(process.Node), p.Name == "":
		return true, nil
	case !p.Enabled:
		return s.Node.Now().Sub(p.SwitchedAt) > 2*stopGrace, nil
	default:
		return s.isGone(ctx, process.Node)
	}
}

func (s *Service) revokeAllBut(ctx context.Context, state *control.State, held []string) error {
	for p := range state.Packages.After("") {
		for _, token := range state.ProcessTokens(p.Name) {
			// Another node may have got it a moment ago, and not recorded its process yet.
			isNew := !s.Node.IsAlone() && s.Node.Now().Sub(token.IssuedAt) < packaging.HostInterval
			if isNew || slices.Contains(held, token.ID) {
				continue
			}
			if err := s.revokeToken(ctx, token.ID); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Service) failLostDeployments(ctx context.Context, state *control.State) error {
	for p := range state.Packages.After("") {
		if !p.IsDeploying() || s.isOwn(p.Last.Node) {
			continue
		}
		isGone, err := s.isGone(ctx, p.Last.Node)
		if isGone {
			err = s.change(ctx, func(state control.State, _ time.Time) ([]event.Fact, error) {
				return state.FailDeployment(p.Name, p.Last.Release.ID, "the node that was trying it has ended"), nil
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
