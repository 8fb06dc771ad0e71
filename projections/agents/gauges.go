package agents

import "context"

// Presence counts the registered agents by status.
func (v *Reader) Presence(ctx context.Context) (map[string]float64, error) {
	status, err := v.MeshStatus(ctx)
	return map[string]float64{"online": float64(status.Online), "offline": float64(status.Total - status.Online)}, err
}
