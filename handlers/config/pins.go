package config

import (
	"context"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/domain/config"
	"github.com/parley/parley/handlers/command"
)

// serversAtOnce keeps a few that do not answer from holding up the rest.
const serversAtOnce = 16

// pin makes a plan's pins, and returns by path why it could not make any other.
func (s *Service) pin(ctx context.Context, by command.Caller, plan config.Plan) (map[string]string, error) {
	var (
		mu       sync.Mutex
		problems = map[string]string{}
		group    errgroup.Group
	)
	group.SetLimit(serversAtOnce)
	for server, pins := range plan.Pins {
		group.Go(func() error {
			found, err := s.Gateway.PinListed(ctx, by, server, pins)
			mu.Lock()
			defer mu.Unlock()
			for tool, problem := range found {
				problems[config.PinPath(server, tool)] = problem
			}
			return err
		})
	}
	return problems, group.Wait()
}
