package gateway

import "context"

// Reachable gives 1 for each server that this node could use when it last tried, and 0 for each that it could not.
func (s *Service) Reachable(ctx context.Context) (map[string]float64, error) {
	servers, err := s.inUse(ctx)
	up := map[string]float64{}
	for _, server := range servers {
		if server.Problem != "" {
			up[server.Name] = 0
		} else if server.Protocol != "" {
			up[server.Name] = 1
		}
	}
	return up, err
}

// ChangedTools counts those of each server that are withheld until a person accepts them again.
func (s *Service) ChangedTools(ctx context.Context) (map[string]float64, error) {
	servers, err := s.inUse(ctx)
	changed := map[string]float64{}
	for _, server := range servers {
		changed[server.Name] = float64(server.Changed)
	}
	return changed, err
}

func (s *Service) inUse(ctx context.Context) (servers []ServerSummary, _ error) {
	state, err := s.Directory.Recent(ctx)
	for server := range state.Servers.After("") {
		if server.InUse() {
			servers = append(servers, s.summarize(server))
		}
	}
	return servers, err
}
