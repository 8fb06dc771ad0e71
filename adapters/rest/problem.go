package rest

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/guard"
)

const problemJSON = "application/problem+json"

var statusOfKind = map[fault.Kind]int{
	fault.KindInternal:        http.StatusInternalServerError,
	fault.KindMalformed:       http.StatusBadRequest,
	fault.KindInvalid:         http.StatusUnprocessableEntity,
	fault.KindUnauthenticated: http.StatusUnauthorized,
	fault.KindForbidden:       http.StatusForbidden,
	fault.KindNotFound:        http.StatusNotFound,
	fault.KindUnsupported:     http.StatusMethodNotAllowed,
	fault.KindConflict:        http.StatusConflict,
	fault.KindGone:            http.StatusGone,
	fault.KindTooLarge:        http.StatusRequestEntityTooLarge,
	fault.KindTooSlow:         http.StatusRequestTimeout,
	fault.KindOverloaded:      http.StatusTooManyRequests,
	fault.KindUnavailable:     http.StatusServiceUnavailable,
}

// Problem is an error as RFC 9457 describes it.
type Problem struct {
	Status   int           `json:"status"`
	Title    string        `json:"title"`
	Code     string        `json:"code" doc:"A stable name for the cause."`
	Detail   string        `json:"detail"`
	Field    string        `json:"field,omitzero" doc:"The field, parameter or header at fault, as a dotted path."`
	Decision guard.Outcome `json:"decision,omitzero" enum:"deny" doc:"From /v1/authorize, where any error is a denial."`
}

// answering fits the problem to the route that it comes from.
func (p *Problem) answering(r *http.Request) *Problem {
	if r.Method+" "+r.URL.Path == authorizePattern {
		p.Decision = guard.Deny
	}
	return p
}

func (p *Problem) Error() string { return p.Detail }

// GetStatus implements huma.StatusError.
func (p *Problem) GetStatus() int { return p.Status }

// ContentType implements huma.ContentTypeFilter.
func (*Problem) ContentType(string) string { return problemJSON }

// GetHeaders implements huma.HeadersError.
func (p *Problem) GetHeaders() http.Header {
	switch p.Status {
	case http.StatusUnauthorized:
		return http.Header{"Www-Authenticate": {"Bearer"}}
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return http.Header{"Retry-After": {"1"}}
	default:
		return nil
	}
}

func problemOf(refusal *fault.Error) *Problem {
	status := statusOfKind[refusal.Code.Kind]
	return &Problem{
		Status: status, Title: http.StatusText(status), Code: refusal.Code.Name,
		Detail: strings.ToValidUTF8(refusal.Message(), "?"), Field: strings.ToValidUTF8(refusal.Field, "?"),
	}
}

// problem is what the caller is told of an error. The rest goes to the operator's log.
func (s *Server) problem(ctx context.Context, err error) *Problem {
	refusal, isRefusal := errors.AsType[*fault.Error](err)
	switch {
	case ctx.Err() != nil && !errors.Is(err, fault.TooSlow): // A read that times out also ends the context.
		refusal = fault.Unavailable.New("the request was abandoned")
	case !isRefusal:
		s.log.Error().Err(err).Msg("a request failed")
		refusal = fault.Unexpected()
	case refusal.Code == fault.Unavailable:
		s.sampledLog.Warn().Err(err).Msg("a request was refused")
	}
	return problemOf(refusal)
}

func (s *Server) writeProblem(w http.ResponseWriter, r *http.Request, err error) {
	problem := s.problem(r.Context(), err).answering(r)
	maps.Copy(w.Header(), problem.GetHeaders())
	writeJSON(w, problem.Status, problemJSON, problem)
}

// parameterProblem replaces huma's own errors, which here are all about parameters.
func parameterProblem(_ int, message string, causes ...error) huma.StatusError {
	for _, cause := range causes {
		if detail, ok := errors.AsType[*huma.ErrorDetail](cause); ok {
			_, name, _ := strings.Cut(detail.Location, ".")
			return problemOf(fault.InvalidField.At(name, "%s", detail.Message))
		}
	}
	return problemOf(fault.Internal.New("%s", message))
}
