package command

import (
	"crypto/sha256"
	"fmt"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/canon"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/trust"
)

const (
	keyField    = "Idempotency-Key"
	maxKeyBytes = 255
)

// Caller is who makes a request.
type Caller struct {
	access.Principal
	// Key is the request's idempotency key, if it has one.
	Key string
	// Work is the call or the message that the request is made for. Its trust goes by that.
	Work trust.Work
	// Pipeline is set by an edge that submits commands without waiting for each.
	Pipeline *Pipeline
	// Unanswered says that nobody reads the result, so a stored message need not wait for its recipients.
	Unanswered bool

	// scope keeps the key apart from the same key used for something else in one stream.
	scope string
}

// System is the server itself.
var System = As(access.Principal{Actor: event.System})

// As returns a caller without an idempotency key.
func As(principal access.Principal) Caller { return Caller{Principal: principal} }

// Named is a request as its digest sees it. Stored digests depend on the name
// and on the JSON of the arguments, so neither may change between releases.
func Named(name string, arguments ...any) any { return append([]any{name}, arguments...) }

// Digest sums up a request. It is empty if the caller has no idempotency key.
func (c Caller) Digest(request any) (string, error) {
	if c.Key == "" {
		return "", nil
	}
	if flaw := event.TextFlaw(c.Key, maxKeyBytes); flaw != "" {
		return "", fault.InvalidField.At(keyField, "%s", flaw)
	}
	return DigestOf(request)
}

// DigestOf sums up a request.
func DigestOf(request any) (string, error) {
	content, err := codec.Encode(request)
	if err != nil {
		// Only text from a path or a header can be unfit for JSON.
		return "", fault.InvalidUTF8.New("the request holds text that is not valid UTF-8").Because(err)
	}
	return fmt.Sprintf("%x", sha256.Sum256(content)), nil
}

// KeyConflict is the refusal of a key that comes again with another request.
func (c Caller) KeyConflict() error {
	return fault.IdempotencyConflict.At(keyField, "%q was already used for a different request", c.Key)
}

// Within returns the caller with its key scoped to one call or approval.
func (c Caller) Within(id string) Caller {
	c.scope = id
	return c
}

// StoredKey is the idempotency key as the log holds it.
func (c Caller) StoredKey() string {
	if c.Key == "" || c.scope == "" {
		return c.Key
	}
	return c.scope + "/" + c.Key
}

// StreamID names the stream that a request opens. A repeat names the same one.
func (c Caller) StreamID() string {
	if c.Key == "" {
		return NewID()
	}
	// A key holds no control character, so no key and scope can pose as another.
	return canon.ShortSum(string(c.Actor) + "\x00" + c.Key + "\x00" + c.scope)
}

// AgentFilter returns the agent whose things a list may show, or "" for all. A caller with
// the permission gets the one that they asked for, and any other agent only itself.
func (c Caller) AgentFilter(asked string, permission access.Permission) (string, error) {
	if c.Can(permission) {
		return asked, nil
	}
	own, isAgent := c.Actor.Agent()
	if !isAgent {
		return "", c.Need(permission)
	}
	if asked != "" && asked != own {
		return "", c.Impersonates("agent", asked)
	}
	return own, nil
}
