package rest

import (
	"errors"
	"maps"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/parley/parley/adapters/edge"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/guard"
)

// answering fits a problem to the route that it comes from.
func answering(r *http.Request, p *edge.Problem) *edge.Problem {
	if r.Method+" "+r.URL.Path == authorizePattern {
		p.Decision = guard.Deny
	}
	return p
}

func (s *Server) writeProblem(w http.ResponseWriter, r *http.Request, err error) {
	problem := answering(r, s.reporter.Problem(r.Context(), err))
	maps.Copy(w.Header(), problem.GetHeaders())
	if problem.Status == http.StatusUnauthorized {
		s.pointToProvider(w, r)
	}
	writeJSON(w, problem.Status, edge.ProblemJSON, problem)
}

// parameterProblem replaces huma's own errors, which here are all about parameters.
func parameterProblem(_ int, message string, causes ...error) huma.StatusError {
	for _, cause := range causes {
		if detail, ok := errors.AsType[*huma.ErrorDetail](cause); ok {
			_, name, _ := strings.Cut(detail.Location, ".")
			return edge.ProblemOf(fault.InvalidField.At(name, "%s", detail.Message))
		}
	}
	return edge.ProblemOf(fault.Internal.New("%s", message))
}
