package keys

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/login"
	"github.com/parley/parley/handlers/command"
)

const (
	linkLife = 5 * time.Minute
	// SessionLife is how long the console stays signed in.
	SessionLife = 12 * time.Hour
)

var (
	errLinkSpent    error = fault.Unauthenticated.New("this link was used already, or has expired; get another with 'parley console'")
	errSessionEnded error = fault.Unauthenticated.New("the session has ended; sign in again")
)

// Logins begins and ends those of single sign-on.
type Logins interface {
	SignIn(ctx context.Context, proof login.SignOnProof) (access.LoginToken, error)
	SignOut(ctx context.Context, token access.LoginToken) (ended bool, _ error)
}

// Link signs one browser in, once.
type Link struct {
	Code      string    `json:"code" doc:"Open /#code=<code> in the browser."`
	ExpiresAt time.Time `json:"expires_at"`
}

// SignIn is a token, the code of a Link, or the end of a single sign-on.
type SignIn struct {
	Token  string            `json:"token,omitzero"`
	Code   string            `json:"code,omitzero"`
	SignOn login.SignOnProof `json:"sign_on,omitzero"`
}

// Viewer is who a request comes from.
type Viewer struct {
	Actor    event.Actor     `json:"actor"`
	Name     string          `json:"name"`
	Role     access.Role     `json:"role,omitzero"`
	Groups   []string        `json:"groups,omitzero" doc:"The approver groups that it is in."`
	Identity access.Identity `json:"identity,omitzero" doc:"Present for a person who has signed on."`
	Mesh     string          `json:"mesh"`
}

// NewLink makes one for the holder of a token.
func (s *Service) NewLink(token string) (link Link, err error) {
	link.ExpiresAt = s.Node.Now().Add(linkLife)
	link.Code, err = s.MasterKey.Issue(access.Pass{LinkID: command.NewID(), Token: token, ExpiresAt: link.ExpiresAt})
	return link, err
}

// Viewer describes the caller.
func (s *Service) Viewer(ctx context.Context, by command.Caller) (Viewer, error) {
	_, id, _ := strings.Cut(string(by.Actor), ":")
	state := s.Directory.Last()
	key, _ := state.Keys.Key(by.Credential)
	groups, err := s.Directory.GroupsOf(ctx, state, by.Principal)
	return Viewer{by.Actor, cmp.Or(key.Name, id), by.Role, groups, key.Identity, s.Node.Mesh}, err
}

// OpenSession returns the pass for a browser's cookie.
func (s *Service) OpenSession(ctx context.Context, given SignIn) (session string, by command.Caller, err error) {
	if given.SignOn != (login.SignOnProof{}) {
		return s.signOn(ctx, given.SignOn)
	}
	link, isLink := s.MasterKey.Redeem(given.Code, s.Node.Now())
	if given.Code != "" && (!isLink || link.LinkID == "") {
		return "", by, errLinkSpent
	}
	token := cmp.Or(link.Token, given.Token)
	by.Principal, err = s.Directory.Authenticate(ctx, token)
	if err != nil {
		return "", by, err
	}
	if isLink {
		if err := s.spendLink(ctx, by, link.LinkID); err != nil {
			return "", by, err
		}
	}
	session, err = s.MasterKey.Issue(access.Pass{SessionID: command.NewID(), Token: token, ExpiresAt: s.Node.Now().Add(SessionLife)})
	return session, by, err
}

// signOn opens a session that has a login to itself. The two share their id, by which CloseSession knows to end both.
func (s *Service) signOn(ctx context.Context, proof login.SignOnProof) (session string, by command.Caller, err error) {
	token, err := s.Logins.SignIn(ctx, proof)
	if err != nil {
		return "", by, err
	}
	by.Principal, err = s.Directory.Authenticate(ctx, string(token))
	if err != nil {
		return "", by, err
	}
	session, err = s.MasterKey.Issue(access.Pass{SessionID: token.LoginID(), Token: string(token), ExpiresAt: s.Node.Now().Add(SessionLife)})
	return session, by, err
}

// sessionPass opens a cookie. A link's code is a pass too, and must not serve as one.
func (s *Service) sessionPass(session string) (access.Pass, bool) {
	pass, ok := s.MasterKey.Redeem(session, s.Node.Now())
	return pass, ok && pass.SessionID != ""
}

// TokenOf returns the token in a cookie, or "" if the cookie is not a session's or has expired.
func (s *Service) TokenOf(session string) string {
	pass, ok := s.sessionPass(session)
	if !ok {
		return ""
	}
	return pass.Token
}

func (s *Service) spendLink(ctx context.Context, by command.Caller, id string) error {
	result, err := s.SignIns.Execute(ctx, id, command.Command[command.Stateless]{By: by, Decide: command.RecordOnce(access.SignedIn{LinkID: id})})
	if err == nil && len(result.Events) == 0 {
		return errLinkSpent
	}
	return err
}

// AuthenticateSession returns the holder of a cookie. A session ends with its token.
// It goes by the log, so that signing out on one node counts on all at once.
func (s *Service) AuthenticateSession(ctx context.Context, session string) (access.Principal, error) {
	pass, ok := s.sessionPass(session)
	if !ok {
		return access.Principal{}, errSessionEnded
	}
	signedOut, err := s.SignIns.State(ctx, pass.SessionID)
	if err != nil {
		return access.Principal{}, err
	}
	if signedOut.Begun {
		return access.Principal{}, errSessionEnded
	}
	return s.Directory.Authenticate(ctx, pass.Token)
}

// CloseSession ends a cookie and every copy of it. It does nothing for one that has ended.
func (s *Service) CloseSession(ctx context.Context, by access.Principal, session string) error {
	pass, ok := s.sessionPass(session)
	if !ok {
		return nil
	}
	if token, isLogin := access.AsLoginToken(pass.Token); isLogin && token.LoginID() == pass.SessionID {
		_, err := s.Logins.SignOut(ctx, token)
		return err
	}
	_, err := s.SignIns.Execute(ctx, pass.SessionID, command.Command[command.Stateless]{
		By: command.As(by), Decide: command.RecordOnce(access.SignedOut{SessionID: pass.SessionID}),
	})
	return err
}
