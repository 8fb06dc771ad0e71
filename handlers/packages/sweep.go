package packages

import (
	"context"
	"slices"
	"time"

	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/packaging"
)

// goneAfter is how long a process of another node may give no sign before that node counts as gone.
const goneAfter = 5 * time.Minute

// sweep clears up after nodes that were killed, this one included: it records the end of their processes, revokes their
// tokens, and removes the files of packages that were uninstalled meanwhile.
func (s *Service) sweep(ctx context.Context, state *control.State) error {
	installs := map[string]bool{}
	// What the runners have is read before the view and after it, so that no launch which begins or ends meanwhile is taken for lost.
	held := s.heldTokens()
	for _, r := range s.runners.all() {
		installs[r.install] = true
	}
	for p := range state.Packages.After("") {
		installs[p.Install] = true
	}
	if err := s.Host.KeepOnly(installs); err != nil {
		s.Node.Logger.Warn().Err(err).Msg(filesLeft)
	}
	if err := s.Node.AwaitView(ctx, s.View); err != nil {
		return err
	}
	processes, err := s.View.AllProcesses(ctx)
	if err != nil {
		return err
	}
	held = append(held, s.heldTokens()...)
	for _, process := range processes {
		if slices.Contains(held, process.TokenID) {
			continue
		}
		isLost, err := s.isLost(ctx, state.Packages.Any(process.Package), process)
		if err != nil {
			return err
		}
		if !isLost {
			held = append(held, process.TokenID)
		} else if process.IsUp() {
			if err := s.record(ctx, packaging.Exited{Launch: process.Launch, Ending: packaging.Ending{Reason: "its node ended"}}); err != nil {
				return err
			}
		}
	}
	return s.revokeAllBut(ctx, state, held)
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
	now := s.Node.Now()
	switch {
	case s.isOwn(process.Node), p.Name == "":
		return true, nil
	case !process.IsUp():
		return now.Sub(process.RestartAt) > goneAfter, nil
	case !p.Enabled:
		return now.Sub(p.SwitchedAt) > 2*stopGrace, nil
	}
	pulse, err := s.pulseOf(ctx, process, max(goneAfter, s.Silence))
	return pulse.Ever && !pulse.Lately, err
}

func (s *Service) revokeAllBut(ctx context.Context, state *control.State, held []string) error {
	for p := range state.Packages.After("") {
		for _, token := range state.ProcessTokens(p.Name) {
			// Another node may have got it a moment ago, and not recorded its process yet.
			isNew := !s.isAlone() && s.Node.Now().Sub(token.IssuedAt) < sweepInterval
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
