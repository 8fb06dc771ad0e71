package login

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"strconv"
	"strings"

	"github.com/parley/parley/domain/access"
)

// SignOnProof finishes a sign-on.
type SignOnProof struct {
	Flow   Flow        `json:"flow" doc:"What the sign-on's beginning gave."`
	Answer string      `json:"answer" doc:"The query with which the provider sent the browser back."`
	Role   access.Role `json:"role,omitzero" enum:"admin,approver,auditor,analyst,enroller" doc:"One of the roles that the person's groups give. By default, the first of them in this list."`
}

// Flow is the secret of one attempt to sign on. The browser or the command that began it keeps it, and everything else is
// derived from it. So a node stores nothing for a stranger, any node can finish, and a code is of use only to whoever began.
type Flow string

// Verifier is PKCE's.
func (f Flow) Verifier() string { return f.derive("verifier") }

// Nonce ties the ID token to the flow.
func (f Flow) Nonce() string { return f.derive("nonce") }

// State ties the provider's answer to the flow. It also says where the answer is awaited: at that port of the person's own machine, or with 0 in the console.
func (f Flow) State(port uint16) string { return f.derive("state") + "." + strconv.Itoa(int(port)) }

// Owns reports whether the state is this flow's.
func (f Flow) Owns(state string) bool {
	port, ok := PortOf(state)
	return ok && f != "" && hmac.Equal([]byte(state), []byte(f.State(port)))
}

// PortOf returns the port in a state.
func PortOf(state string) (uint16, bool) {
	_, digits, _ := strings.Cut(state, ".")
	port, err := strconv.ParseUint(digits, 10, 16)
	return uint16(port), err == nil
}

func (f Flow) derive(purpose string) string {
	mac := hmac.New(sha256.New, []byte(f))
	mac.Write([]byte(purpose))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}
