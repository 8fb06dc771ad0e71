package rest

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers/keys"
	"github.com/parley/parley/internal/signal"
)

const (
	sessionCheckInterval = time.Second
	// viewerHeader is whom a tab shows as signed in. Tabs share the cookie, so it may since be another's.
	viewerHeader = "Parley-Viewer"
)

var sameOrigin http.CrossOriginProtection

// cookie is named for the log, since a browser sends it to every port of a host.
func (s *Server) cookie(session string, life time.Duration) *http.Cookie {
	return &http.Cookie{
		Name: "parley_" + strings.ReplaceAll(s.directory.LogID(), "-", ""), Value: session, Path: "/", MaxAge: int(life.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: strings.HasPrefix(s.node.PublicURL, "https:"),
	}
}

func checkOrigin(r *http.Request) error {
	// Some reads sign or record something, so another port's page may not even do those.
	site := r.Header.Get("Sec-Fetch-Site")
	if sameOrigin.Check(r) != nil || site == "same-site" || site == "cross-site" {
		return fault.Forbidden.New("a session works only from the console's own pages")
	}
	return nil
}

func bearer(r *http.Request) (token string, err error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || token == "" {
		return "", fault.Unauthenticated.At("Authorization", "send a token as 'Authorization: Bearer <token>'")
	}
	return strings.TrimSpace(token), nil
}

// principal goes by a token, or without one by the console's cookie.
func (s *Server) principal(w http.ResponseWriter, r *http.Request) (access.Principal, error) {
	token, noToken := bearer(r)
	if noToken == nil {
		return s.authenticateToken(r, token)
	}
	session := s.sessionOf(r)
	if session == "" {
		return access.Principal{}, noToken
	}
	if err := checkOrigin(r); err != nil {
		return access.Principal{}, err
	}
	by, err := s.sessions.AuthenticateSession(r.Context(), session)
	if err != nil {
		return by, err
	}
	if shown := r.Header.Get(viewerHeader); shown != "" && shown != string(by.Actor) {
		return access.Principal{}, fault.Unauthenticated.At(viewerHeader, "someone else has signed in to this browser since")
	}
	go s.watchSession(r.Context(), session, exchangeOf(w).cancel)
	return by, nil
}

// sessionOf returns the request's cookie, or "".
func (s *Server) sessionOf(r *http.Request) string {
	session, err := r.Cookie(s.cookie("", 0).Name)
	if err != nil {
		return ""
	}
	return session.Value
}

// watchSession cuts a stream or a long poll short when its session ends. It returns when the request does.
func (s *Server) watchSession(ctx context.Context, session string, cancel context.CancelCauseFunc) {
	for signal.Pause(ctx, sessionCheckInterval) {
		if _, err := s.sessions.AuthenticateSession(ctx, session); errors.Is(err, fault.Unauthenticated) {
			cancel(err)
		}
	}
}

func (s *Server) sessionRoutes(service *keys.Service) {
	route(s, created(operation("POST /v1/session/links", "createSignInLink", "Make a link that signs one browser in to the console")),
		func(_ context.Context, r request, _ *none) (keys.Link, error) {
			// A session cannot prolong itself.
			token, err := bearer(r.Request)
			if err != nil {
				return keys.Link{}, err
			}
			return service.NewLink(token)
		})
	route(s, operation("GET /v1/session", "getViewer", "Say who the caller is"),
		func(ctx context.Context, r request, _ *none) (keys.Viewer, error) { return service.Viewer(ctx, r.by) })
	route(s, operation("DELETE /v1/session", "signOut", "End the session of the console's cookie"),
		func(ctx context.Context, r request, _ *none) (keys.Viewer, error) {
			viewer, err := service.Viewer(ctx, r.by)
			if err != nil {
				return keys.Viewer{}, err
			}
			if err := service.CloseSession(ctx, r.by.Principal, s.sessionOf(r.Request)); err != nil {
				return keys.Viewer{}, err
			}
			http.SetCookie(r.w, s.cookie("", -time.Second))
			return viewer, nil
		})

	op := operation("POST /v1/session", "signIn", "Trade a token, a link's code or a provider's answer for the console's cookie")
	op.RequestBody = &huma.RequestBody{Content: content(applicationJSON, schemaOf[keys.SignIn](s))}
	s.openRoute(op, &huma.Response{Description: "OK", Content: content(applicationJSON, schemaOf[keys.Viewer](s))}, signInEdge{s, service}.signIn)
}

// signInEdge has the routes that are too long to be written in place.
type signInEdge struct {
	*Server
	service *keys.Service
}

func (s signInEdge) signIn(w http.ResponseWriter, r *http.Request) error {
	var given keys.SignIn
	if err := readSignIn(w, r, &given); err != nil {
		return err
	}
	if given.SignOn.Answer != "" {
		// A stranger must be refused before the provider is asked, and not after.
		if err := s.limits.StrangerAt(r.RemoteAddr).Admit(); err != nil {
			return err
		}
	}
	session, by, err := s.service.OpenSession(r.Context(), given)
	if err != nil {
		return err
	}
	// Once the browser has replaced its cookie, nobody could sign that one out.
	if err := s.service.CloseSession(r.Context(), by.Principal, s.sessionOf(r)); err != nil {
		return err
	}
	viewer, err := s.service.Viewer(r.Context(), by)
	if err != nil {
		return err
	}
	http.SetCookie(w, s.cookie(session, keys.SessionLife))
	writeJSON(w, http.StatusOK, applicationJSON, viewer)
	return nil
}
