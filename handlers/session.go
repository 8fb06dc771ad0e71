package handlers

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

const (
	linkLife = 5 * time.Minute
	// SessionLife is how long the console stays signed in.
	SessionLife = 12 * time.Hour
)

// Link signs one browser in, once.
type Link struct {
	Code      string    `json:"code" doc:"Open /#code=<code> in the browser."`
	ExpiresAt time.Time `json:"expires_at"`
}

// NewLink makes one for the holder of a token.
func (a *App) NewLink(token string) (link Link, err error) {
	link.ExpiresAt = clock().Add(linkLife)
	link.Code, err = a.config.MasterKey.Issue(access.Pass{LinkID: newID(), Token: token, ExpiresAt: link.ExpiresAt})
	return link, err
}

// SignIn is a token, or the code of a Link.
type SignIn struct {
	Token string `json:"token,omitzero"`
	Code  string `json:"code,omitzero"`
}

// Viewer is who a request comes from.
type Viewer struct {
	Actor event.Actor `json:"actor"`
	Name  string      `json:"name"`
	Role  access.Role `json:"role,omitzero"`
	Mesh  string      `json:"mesh"`
}

// Viewer describes the caller.
func (a *App) Viewer(by Caller) Viewer {
	_, id, _ := strings.Cut(string(by.Actor), ":")
	return Viewer{by.Actor, cmp.Or(a.directory.latest.Load().state.Keys.NameOf(by.Actor), id), by.Role, a.config.Mesh}
}

// OpenSession returns the pass for a browser's cookie.
func (a *App) OpenSession(ctx context.Context, given SignIn) (session string, by Caller, err error) {
	spent := fault.Unauthenticated.New("this link was used already, or has expired; get another with 'parley console'")
	link, isLink := a.config.MasterKey.Redeem(given.Code, clock())
	if given.Code != "" && (!isLink || link.LinkID == "") {
		return "", by, spent
	}
	token := cmp.Or(link.Token, given.Token)
	if by.Principal, err = a.Authenticate(ctx, token); err == nil && isLink {
		_, err = a.signIns.execute(ctx, link.LinkID, command[stateless]{by: by, decide: func(t *turn[stateless]) ([]event.Fact, error) {
			if t.next > 0 {
				return nil, spent
			}
			return []event.Fact{access.SignedIn{LinkID: link.LinkID}}, nil
		}})
	}
	if err == nil {
		session, err = a.config.MasterKey.Issue(access.Pass{Token: token, ExpiresAt: clock().Add(SessionLife)})
	}
	return session, by, err
}

// AuthenticateSession is Authenticate for a cookie, so a session ends with its token.
func (a *App) AuthenticateSession(ctx context.Context, session string) (access.Principal, error) {
	pass, ok := a.config.MasterKey.Redeem(session, clock())
	if !ok || pass.LinkID != "" {
		return access.Principal{}, fault.Unauthenticated.New("the session has ended; sign in again")
	}
	return a.Authenticate(ctx, pass.Token)
}

// ServedOverTLS reports whether outsiders reach the mesh by HTTPS.
func (a *App) ServedOverTLS() bool { return strings.HasPrefix(a.publicURL, "https:") }
