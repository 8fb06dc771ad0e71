package gateway

import "context"

// Reachable gives 1 for each server that this node could use when it last tried, and 0 for any other. It leaves out those in quarantine.
func (s *Service) Reachable(ctx context.Context) (map[string]float64, error) {
	return s.tally(ctx, func(summary ServerSummary) int {
		if summary.Problem != "" {
			return 0
		}
		return 1
	})
}

// ChangedTools counts those of each server that are withheld until a person accepts them again.
func (s *Service) ChangedTools(ctx context.Context) (map[string]float64, error) {
	return s.tally(ctx, func(summary ServerSummary) int { return summary.Changed })
}

func (s *Service) tally(ctx context.Context, measure func(ServerSummary) int) (map[string]float64, error) {
	state, err := s.Directory.Recent(ctx)
	tally := map[string]float64{}
	for server := range state.Servers.After("") {
		if server.Connects() && !server.Quarantined {
			tally[server.Setup.Name] = float64(measure(s.summarize(server)))
		}
	}
	return tally, err
}
