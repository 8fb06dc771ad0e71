package rest

import "net/http"

// mux is an http.ServeMux that can say what it serves, so that no route escapes the test of who may use each.
type mux struct {
	router   http.ServeMux
	patterns []string
}

func (m *mux) HandleFunc(pattern string, serve func(http.ResponseWriter, *http.Request)) {
	m.patterns = append(m.patterns, pattern)
	m.router.HandleFunc(pattern, serve)
}

func (m *mux) Handler(r *http.Request) (http.Handler, string) { return m.router.Handler(r) }

func (m *mux) ServeHTTP(w http.ResponseWriter, r *http.Request) { m.router.ServeHTTP(w, r) }

// Routes lists the pattern of every route, those outside the OpenAPI document too.
func (s *Server) Routes() []string { return s.mux.patterns }
