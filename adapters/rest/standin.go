package rest

import (
	"net/http"

	"github.com/parley/parley/adapters/edge"
	"github.com/parley/parley/domain/fault"
)

// StandIn answers for a process that is alive and has no node for a moment.
func StandIn(reason string) http.Handler {
	const status = http.StatusServiceUnavailable
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, applicationJSON, Health{Status: healthy})
	})
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, status, applicationJSON, Health{Status: "unavailable", Checks: map[string]string{"views": reason}})
	})
	routes.HandleFunc(followOutputPattern, askBackLater)
	routes.HandleFunc(outputPreflightPattern, allowOutputReaders)
	routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "1")
		writeJSON(w, status, edge.ProblemJSON, &edge.Problem{Status: status, Title: http.StatusText(status), Code: fault.Unavailable.Name, Detail: reason})
	})
	return routes
}
