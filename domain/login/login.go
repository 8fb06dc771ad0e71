package login

import (
	"cmp"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

const (
	// claimTime is how long a node has to ask the provider and store the answer, before another may ask.
	claimTime = 30 * time.Second
	// After a check has failed, the next waits from firstPause up to longestPause.
	firstPause, longestPause = time.Second, 30 * time.Second
)

// Login is one sign-on of one person. Each event of its stream holds all of it.
type Login struct {
	ID     string `json:"login_id"`
	KeyID  string `json:"key_id"`
	Issuer string `json:"issuer"`
	Grant
	RoleChosen   bool      `json:"role_chosen,omitzero" doc:"The person asked for this role, so the login never has another."`
	RefreshToken string    `json:"sealed_refresh_token,omitzero" doc:"Encrypted with a key that only the login's holder has."`
	CheckedAt    time.Time `json:"checked_at" doc:"When the provider last vouched for the role and the groups."`
	ExpiresAt    time.Time `json:"expires_at"`
	NextCheckAt  time.Time `json:"next_check_at,omitzero" doc:"Until then no other check begins, because one is under way or has just failed."`
	Checking     bool      `json:"checking,omitzero"`
	Failures     int       `json:"failures,omitzero" doc:"How many checks in a row have failed."`
	Failure      string    `json:"failure,omitzero" doc:"Why the last one did."`
	EndReason    string    `json:"end_reason,omitzero" doc:"Present once it has been ended."`
}

// Evolve applies one event. The last event alone fixes the state.
func (Login) Evolve(e event.Event) Login {
	saved, _ := e.Fact.(Login)
	return saved
}

// Start begins the stream with a login, unless another request with the same token has.
func (l Login) Start(first Login) []event.Fact {
	if l.ID != "" {
		return nil
	}
	return []event.Fact{first}
}

// Check refuses a login that gives no access now. maxAge is how long the provider's word holds.
func (l Login) Check(maxAge time.Duration, now time.Time) error {
	switch {
	case l.ID == "":
		return fault.Unauthenticated.New("this mesh has no such login; sign in again")
	case l.EndReason != "":
		return fault.Unauthenticated.New("the login has ended: %s", l.EndReason)
	case !now.Before(l.ExpiresAt):
		return fault.Unauthenticated.New("the login expired at %s; sign in again", event.FormatTime(l.ExpiresAt))
	case now.Sub(l.CheckedAt) < maxAge:
		return nil
	case l.RefreshToken == "":
		return fault.Unauthenticated.New("the provider vouched for you over %s ago, and gave Parley no refresh token to ask again with; sign in again", maxAge)
	default:
		return fault.Unavailable.New("your groups have not been confirmed in the last %s: %s", maxAge, cmp.Or(l.Failure, "the provider has not answered yet"))
	}
}

// IsDue reports whether the provider should be asked now. That begins at half of maxAge, so that a short outage there goes unnoticed.
func (l Login) IsDue(maxAge time.Duration, now time.Time) bool {
	return l.RefreshToken != "" && now.Before(l.ExpiresAt) && now.Sub(l.CheckedAt) >= maxAge/2 && !now.Before(l.NextCheckAt)
}

// Claim lets one request on one node ask the provider, if that is due. Many providers
// take a refresh token once, and on its second use end all that came of it.
func (l Login) Claim(maxAge time.Duration, now time.Time) []event.Fact {
	if !l.IsDue(maxAge, now) {
		return nil
	}
	l.Checking = true
	l.NextCheckAt = now.Add(claimTime)
	return []event.Fact{l}
}

// Answer is what came of asking the provider.
type Answer struct {
	AskedAt time.Time
	// RefreshToken is sealed. It is set even on a failure, since the provider may have replaced it by then.
	RefreshToken string
	// Grant counts if there is neither a Failure, which may pass, nor a Refusal, which is final.
	Grant            Grant
	Failure, Refusal string
}

// Settle takes the answer that a claim got. It drops it if the login has ended, or the claim has passed to another.
func (l Login) Settle(claim Login, a Answer, now time.Time) []event.Fact {
	if !l.Checking || !l.NextCheckAt.Equal(claim.NextCheckAt) {
		return nil
	}
	if a.Refusal != "" {
		return l.End(a.Refusal)
	}
	l.Checking = false
	l.RefreshToken = a.RefreshToken
	l.Failure = a.Failure
	if a.Failure != "" {
		l.Failures++
		l.NextCheckAt = now.Add(event.BackOff(l.Failures, firstPause, longestPause))
		return []event.Fact{l}
	}
	l.Grant = a.Grant
	l.CheckedAt = a.AskedAt
	l.Failures = 0
	l.NextCheckAt = time.Time{}
	return []event.Fact{l}
}

// End ends a login for good, unless it has been ended.
func (l Login) End(reason string) []event.Fact {
	if l.ID == "" || l.EndReason != "" {
		return nil
	}
	l.EndReason = reason
	l.RefreshToken = ""
	l.Checking = false
	return []event.Fact{l}
}

// ChosenRole is empty unless the person asked for one.
func (l Login) ChosenRole() access.Role {
	if l.RoleChosen {
		return l.Role
	}
	return ""
}

// Principal returns the caller who holds the login. The token is empty for one who only acts in their name.
func (l Login) Principal(token access.LoginToken) access.Principal {
	return access.Principal{Actor: event.KeyActor(l.KeyID), Role: l.Role, Credential: l.KeyID, LoginID: l.ID, LoginToken: token}
}
