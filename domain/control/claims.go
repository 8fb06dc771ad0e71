package control

import (
	"time"

	"github.com/parley/parley/domain/budget"
	"github.com/parley/parley/domain/guard"
)

// Claims returns what an action asks of each budget. Like the catalogue, a budget knows a tool of the gateway by its server's name.
func (s *State) Claims(scope budget.Scope, q guard.Query, now time.Time) ([]budget.Claim, error) {
	server, _ := s.Servers.Behind(q)
	return s.Budgets.ActionClaims(scope, q.Action, server, now)
}
