package rest

import (
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/login"
	"github.com/parley/parley/handlers/signon"
)

const resourceMetadataPath = "/.well-known/oauth-protected-resource"

// SignOnRoutes adds the routes of single sign-on. None of them takes a key's token.
func (s *Server) SignOnRoutes(service *signon.Service) {
	s.signOn = service
	e := signOnEdge{s, service}
	add := func(op huma.Operation, body *huma.Schema, success *huma.Response, serve func(http.ResponseWriter, *http.Request) error) {
		if body != nil {
			op.RequestBody = &huma.RequestBody{Content: content(applicationJSON, body)}
		}
		s.openRoute(op, success, func(w http.ResponseWriter, r *http.Request) error {
			// A stranger can make these ask the provider, so they count even when they succeed.
			if err := s.limits.StrangerAt(r.RemoteAddr).Admit(); err != nil {
				return err
			}
			w.Header().Set("Cache-Control", "no-store")
			return serve(w, r)
		})
	}
	ok := func(schema *huma.Schema) *huma.Response {
		return &huma.Response{Description: "OK", Content: content(applicationJSON, schema)}
	}
	add(operation("GET /v1/sign-on", "getSignOn", "Say whether there is single sign-on"),
		nil, ok(schemaOf[signon.ProviderInfo](s)), e.settings)
	add(operation("POST /v1/sign-on", "beginSignOn", "Begin a single sign-on"),
		schemaOf[signon.FlowRequest](s), ok(schemaOf[signon.FlowLink](s)), e.begin)
	add(operation("POST /v1/login", "logIn", "Trade the provider's answer for the token of a login"),
		schemaOf[login.SignOnProof](s), ok(schemaOf[signon.NewLogin](s)), e.logIn)
	add(operation("DELETE /v1/login", "logOut", "End the login whose token or cookie the request has"),
		nil, ok(schemaOf[signon.LogoutResult](s)), e.logOut)

	// These two are for browsers and MCP clients, so they stay out of the OpenAPI document.
	s.mux.HandleFunc("GET "+signon.CallbackPath, e.callback)
	s.mux.HandleFunc("GET "+resourceMetadataPath+signon.ResourcePath, e.resourceMetadata)
}

type signOnEdge struct {
	*Server
	service *signon.Service
}

func (e signOnEdge) settings(w http.ResponseWriter, _ *http.Request) error {
	writeJSON(w, http.StatusOK, applicationJSON, e.service.Settings())
	return nil
}

func (e signOnEdge) begin(w http.ResponseWriter, r *http.Request) error {
	var request signon.FlowRequest
	if err := readSignIn(w, r, &request); err != nil {
		return err
	}
	link, err := e.service.Begin(r.Context(), request)
	if err != nil {
		return err
	}
	writeJSON(w, http.StatusOK, applicationJSON, link)
	return nil
}

// callback only passes the provider's answer on to whoever began, since only they have the flow's secret.
func (e signOnEdge) callback(w http.ResponseWriter, r *http.Request) {
	answer := r.URL.Query()
	port, ok := login.PortOf(answer.Get("state"))
	if !ok {
		e.writeProblem(w, r, fault.Unauthenticated.New("this is not a provider's answer to a sign-in"))
		return
	}
	// The console's address is relative, so that it stays under a proxy's prefix.
	location := "../../#sign-on=" + answer.Encode()
	if port != 0 {
		location = fmt.Sprintf("http://127.0.0.1:%d%s?%s", port, signon.CallbackPath, answer.Encode())
	}
	w.Header().Set("Location", location)
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Referrer-Policy", "no-referrer")
	w.WriteHeader(http.StatusSeeOther)
}

func (e signOnEdge) logIn(w http.ResponseWriter, r *http.Request) error {
	var proof login.SignOnProof
	if err := readSignIn(w, r, &proof); err != nil {
		return err
	}
	started, err := e.service.Finish(r.Context(), proof)
	if err != nil {
		return err
	}
	writeJSON(w, http.StatusOK, applicationJSON, started)
	return nil
}

func (e signOnEdge) logOut(w http.ResponseWriter, r *http.Request) error {
	given, noToken := bearer(r)
	if noToken != nil {
		if err := checkOrigin(r); err != nil {
			return err
		}
		given = e.sessions.TokenOf(e.sessionOf(r))
	}
	token, isLogin := access.AsLoginToken(given)
	if !isLogin {
		return fault.Unauthenticated.New("the request has neither the token nor the cookie of a login")
	}
	ended, err := e.service.SignOut(r.Context(), token)
	if err != nil {
		return err
	}
	writeJSON(w, http.StatusOK, applicationJSON, signon.LogoutResult{Ended: ended})
	return nil
}

func (e signOnEdge) resourceMetadata(w http.ResponseWriter, r *http.Request) {
	metadata, err := e.service.ResourceMetadata()
	if err != nil {
		e.writeProblem(w, r, err)
		return
	}
	writeJSON(w, http.StatusOK, applicationJSON, metadata)
}

// authenticateToken returns the holder of one of Parley's tokens or, on the route that takes them, of one of the provider's.
func (s *Server) authenticateToken(r *http.Request, token string) (access.Principal, error) {
	by, err := s.directory.Authenticate(r.Context(), token)
	isJWT := strings.Count(token, ".") == 2
	if err != nil && isJWT && r.Pattern == signon.ResourcePath && s.signOn.Settings().Issuer != "" {
		return s.signOn.AuthenticateAccessToken(r.Context(), token)
	}
	return by, err
}

// pointToProvider tells an MCP client that was refused where it can sign on.
func (s *Server) pointToProvider(w http.ResponseWriter, r *http.Request) {
	if r.Pattern == signon.ResourcePath && s.signOn.Settings().Issuer != "" {
		w.Header().Set("Www-Authenticate", fmt.Sprintf("Bearer resource_metadata=%q", s.node.PublicURL+resourceMetadataPath+signon.ResourcePath))
	}
}

// readSignIn decodes the small body of a request that has proved nothing yet.
func readSignIn(w http.ResponseWriter, r *http.Request, into any) error {
	const maxBytes = 16 << 10
	body, _ := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBytes)) // What was cut short is not JSON.
	if err := checkOrigin(r); err != nil {
		return err
	}
	return codec.Decode(body, into)
}
