// Package rest is the HTTP edge: REST routes and event streams.
// It only translates; the services in handlers decide.
package rest

import (
	"context"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/rs/zerolog"
	"golang.org/x/sync/semaphore"

	"github.com/parley/parley/adapters/console"
	"github.com/parley/parley/adapters/edge"
	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
	"github.com/parley/parley/handlers/signon"
	"github.com/parley/parley/internal/quota"
)

const applicationJSON = "application/json"

// Server is the HTTP edge of one node.
type Server struct {
	node      *command.Node
	directory *directory.Directory
	sessions  Sessions
	signOn    *signon.Service
	mux       *mux
	rpc       RPC
	api       huma.API
	// bodies holds each operation's request body until it joins the OpenAPI document.
	bodies map[string]*huma.RequestBody

	log        zerolog.Logger
	reporter   *edge.Reporter
	limits     *edge.Limits
	largeHooks edge.Budget
}

// Sessions knows the holder of the console's cookie.
type Sessions interface {
	AuthenticateSession(ctx context.Context, session string) (access.Principal, error)
	TokenOf(session string) string
}

// New returns a server with no routes but the console's. Each feature adds its own.
func New(node *command.Node, callers *directory.Directory, limits *edge.Limits, reporter *edge.Reporter) *Server {
	s := &Server{
		node: node, directory: callers, mux: new(mux), bodies: map[string]*huma.RequestBody{},
		log: node.Logger, reporter: reporter, limits: limits, largeHooks: edge.Budget{semaphore.NewWeighted(largeHookBudget)},
	}
	s.mux.forStrangers = s.forStrangers
	s.api = humago.New(s.mux, apiConfig())
	s.OpenAPI().OnAddOperation = []huma.AddOpFunc{func(_ *huma.OpenAPI, op *huma.Operation) {
		op.RequestBody = s.bodies[op.OperationID]
	}}
	for _, pattern := range console.Patterns {
		s.mux.HandleFunc(pattern, console.Serve)
	}
	s.mux.HandleFunc("/", s.noRoute)
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	isRPC := s.rpc != nil && s.rpc.Takes(r)
	defer s.limits.Open.Add(-1)
	if s.limits.Open.Add(1) > edge.MaxOpen {
		refuse := s.writeProblem
		if isRPC {
			refuse = s.rpc.Refuse
		}
		refuse(w, r, edge.ErrTooManyOpen)
		return
	}
	x := &exchange{ResponseWriter: w}
	defer x.end()
	if isRPC {
		s.serveRPC(x, r)
		return
	}
	if r.Header.Get("Cookie") != "" {
		ctx, cancel := context.WithCancelCause(r.Context())
		defer cancel(nil)
		r, x.cancel = r.WithContext(ctx), cancel
		// With a cookie a browser can open any answer, and must not take agents' text in it for a page.
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
	}
	// A write has no quota, since it must not be refused once it is stored.
	if r.Method == http.MethodGet || r.Method == http.MethodHead {
		r = r.WithContext(quota.With(r.Context(), &x.account))
	}
	s.mux.ServeHTTP(x, r)
}

// OpenAPI is the description that /openapi.json serves.
func (s *Server) OpenAPI() *huma.OpenAPI { return s.api.OpenAPI() }

func (s *Server) noRoute(w http.ResponseWriter, r *http.Request) {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		probe := *r
		probe.Method = method
		if _, pattern := s.mux.Handler(&probe); pattern != "/" {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		s.writeProblem(w, r, fault.NotFound.New("there is no route %.200q; /openapi.json lists them", r.URL.Path))
		return
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	s.writeProblem(w, r, fault.MethodNotAllowed.New("this route takes %s", strings.Join(allowed, " or ")))
}

func writeJSON(w http.ResponseWriter, status int, contentType string, body any) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_ = codec.WriteLine(w, body) // It fails only when the caller has gone.
}
