package gateway

import (
	"slices"
	"sync"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/redact"
	"github.com/parley/parley/domain/secret"
)

// tokensKept is how many OAuth tokens a link remembers, since a call can outlast the one that it was sent with.
const tokensKept = 8

// strikers take secrets out of what one server says.
type strikers struct {
	key access.MasterKey
	// own are the values that the server was given when it was dialled.
	own []string

	mu     sync.Mutex
	tokens []string
	store  secret.Store
	// all is nil until it is needed.
	all func(string) string
}

func (s *strikers) addToken(token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.tokens, token) {
		s.tokens, s.all = append(s.tokens[max(0, len(s.tokens)+1-tokensKept):], token), nil
	}
}

// ofOwn is for the definitions of tools, which must not change when some other server gets a secret.
func (s *strikers) ofOwn() func(string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return redact.Striker(slices.Concat(s.own, s.tokens))
}

// ofAll knows the whole store too, since one server may be able to read what another was given.
func (s *strikers) ofAll(store secret.Store) func(string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.all == nil || s.store != store {
		values := slices.Concat(s.own, s.tokens)
		for stored := range store.After("") {
			value, _ := s.key.Open(stored.Set.Value) // One that cannot be opened has been given to nobody.
			values = append(values, secret.Parts(value)...)
		}
		s.store, s.all = store, redact.Striker(values)
	}
	return s.all
}

func (l *link) striker() func(string) string {
	return l.strikers.ofAll(l.service.Directory.Last().Secrets)
}

func (l *link) strike(text string) string { return l.striker()(text) }
