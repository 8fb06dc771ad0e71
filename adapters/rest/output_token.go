package rest

import (
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/parley/parley/adapters/edge"
	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/output"
	outputs "github.com/parley/parley/handlers/output"
)

const (
	followOutputPattern    = "GET " + outputs.TokenPath
	outputPreflightPattern = "OPTIONS " + outputs.TokenPath
	// outputRetry is how soon an EventSource comes back after a cut.
	outputRetry        = time.Second
	maxStreamsPerToken = 100
)

// outputTokenRoutes are the only ones that a page of another origin can use. They go by the token in the URL, and never by a cookie.
func (s *Server) outputTokenRoutes(service *outputs.Service) {
	text := &huma.Schema{Type: huma.TypeString}
	op := operation(followOutputPattern, "followOutput", "Follow a call's output with an output token, from any origin")
	op.Parameters = []*huma.Param{
		{Name: "token", In: "query", Required: true, Schema: text},
		{Name: "after", In: "query", Description: "The cursor of the last item that you have.", Schema: text},
		headerParameter(lastEventHeader, "The same, as an EventSource sends it. It overrides after."),
	}
	s.openRoute(op, &huma.Response{Description: "OK", Content: content(eventStreamType, text)}, outputTokenEdge{s, service}.serve)
	s.mux.HandleFunc(outputPreflightPattern, allowOutputReaders)
}

func allowAnyOrigin(w http.ResponseWriter) { w.Header().Set("Access-Control-Allow-Origin", "*") }

// allowOutputReaders answers the preflight of a reader that resumes.
func allowOutputReaders(w http.ResponseWriter, _ *http.Request) {
	allowAnyOrigin(w)
	w.Header().Set("Access-Control-Allow-Headers", lastEventHeader+", Cache-Control")
	w.Header().Set("Access-Control-Max-Age", "86400")
	w.WriteHeader(http.StatusOK)
}

// askBackLater is the stand-in's answer to an EventSource.
func askBackLater(w http.ResponseWriter, _ *http.Request) {
	allowAnyOrigin(w)
	beginStream(w, outputRetry)
}

// outputTokenEdge has the route that is too long to be written in place.
type outputTokenEdge struct {
	*Server
	service *outputs.Service
}

func (s outputTokenEdge) serve(w http.ResponseWriter, r *http.Request) error {
	allowAnyOrigin(w)
	grant, err := s.service.OpenToken(r.URL.Query().Get("token"))
	if err != nil {
		return err
	}
	after, err := outputCursor(r.URL.Query().Get("after"), r.Header.Get(lastEventHeader))
	if err != nil {
		return err
	}
	err = s.follow(w, r, grant, after)
	if fault.Temporary(err) {
		// An EventSource gives up for good at any status but 200, and comes back after a stream that ends.
		s.stream(r.Context(), w, feed{start: after.String(), retry: outputRetry, next: func() ([]serverEvent, bool, error) { return nil, false, err }})
		return nil
	}
	return err
}

// follow gives each token an allowance of its own, so that a page can use up neither its maker's nor another page's.
// The tokens of one maker still share a count of streams, or making many would get round the maker's limit.
func (s outputTokenEdge) follow(w http.ResponseWriter, r *http.Request, grant access.OutputGrant, after output.Cursor) error {
	own, shared := s.limits.Of(event.Actor("output-token:"+grant.ID)), s.limits.Of("output-tokens:"+grant.Actor)
	if err := exchangeOf(w).begin(own); err != nil {
		return err
	}
	if own.Open.Load() > maxStreamsPerToken {
		return fault.RateLimited.New("this token has %d streams open already", maxStreamsPerToken)
	}
	defer shared.Open.Add(-1)
	if shared.Open.Add(1) > edge.MaxOpenPerCaller {
		return fault.RateLimited.New("the output tokens of this token's maker have %d streams open already", edge.MaxOpenPerCaller)
	}
	follower, err := s.service.FollowGranted(r.Context(), grant, after)
	if err != nil {
		return err
	}
	s.stream(r.Context(), w, outputFeed(r.Context(), follower))
	return nil
}
