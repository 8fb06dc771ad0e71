package rest

import (
	"maps"
	"net/http"

	"github.com/parley/parley/handlers"
)

// ForeignRequest is an authenticated request to another project's API, with its body read.
type ForeignRequest struct {
	*http.Request
	By   handlers.Caller
	Data []byte
}

// Foreign adds a route of another project's API, which shares this edge's tokens
// and limits. handle and refuse each give a status and a JSON body.
func (s *Server) Foreign(pattern string, handle func(ForeignRequest) (int, any, error), refuse func(*Problem) (int, any)) {
	answer := func(w http.ResponseWriter, r *http.Request) (int, any, error) {
		by, err := s.caller(r)
		if err != nil {
			return 0, nil, err
		}
		data, release, err := s.readBody(request{Request: r, w: w, by: by})
		if err != nil {
			return 0, nil, err
		}
		defer release()
		return handle(ForeignRequest{r, by, data})
	}
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		status, body, err := answer(w, r)
		if err != nil {
			problem := s.problem(r.Context(), err)
			maps.Copy(w.Header(), problem.GetHeaders())
			status, body = refuse(problem)
		}
		writeJSON(w, status, applicationJSON, body)
	})
}

// ForeignPublic is Foreign for a route that needs no token and reads no body.
func (s *Server) ForeignPublic(pattern string, handle func(*http.Request) (int, any)) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		status, body := handle(r)
		writeJSON(w, status, applicationJSON, body)
	})
}
