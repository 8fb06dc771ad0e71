package client

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"net/http"
	"net/url"

	"github.com/parley/parley/sdk/go/internal/wire"
)

// Memory is one scope of shared memory.
type Memory struct {
	client *Client
	scope  string
}

// Memory returns the scope global, agent, agent:<id>, session:<id> or tree:<call id>.
func (c *Client) Memory(scope string) Memory { return Memory{c, scope} }

// Entry is what a key holds. Score is set by a search.
type Entry struct {
	Key      string          `json:"key"`
	Version  int64           `json:"version"`
	Value    json.RawMessage `json:"value"`
	Metadata json.RawMessage `json:"metadata"`
	Score    float64         `json:"score"`
}

// Decode reads the value.
func (e Entry) Decode(into any) error { return wire.Decode(e.Value, into) }

// Write is a value and what goes with it.
type Write struct {
	Value     any       `json:"value"`
	Embedding []float32 `json:"embedding,omitzero"`
	Metadata  any       `json:"metadata,omitzero"`
	// IfVersion makes it a compare-and-set. 0 means that the key must not exist.
	IfVersion *int64 `json:"if_version,omitzero"`
}

func (m Memory) path(key string) string { return route("/v1/memory/%s/keys/%s", m.scope, key) }

// Get reads a key into value, and returns its version, which is 0 if it does not exist.
func (m Memory) Get(ctx context.Context, key string, value any) (version int64, err error) {
	entry, err := get[Entry](ctx, m.client, m.path(key))
	if problem, ok := errors.AsType[*Problem](err); ok && problem.Code == "not_found" && problem.Field == "key" {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return entry.Version, entry.Decode(value)
}

// Set gives a key a value.
func (m Memory) Set(ctx context.Context, key string, value any) error {
	_, err := m.Write(ctx, key, Write{Value: value})
	return err
}

// Write is Set in full. It returns the new version.
func (m Memory) Write(ctx context.Context, key string, w Write) (version int64, err error) {
	entry, err := Do[Entry](ctx, m.client, http.MethodPut, m.path(key), w)
	return entry.Version, err
}

// Delete removes a key.
func (m Memory) Delete(ctx context.Context, key string) error {
	return m.client.send(ctx, http.MethodDelete, m.path(key), nil)
}

// Keys yields the entries whose keys have a prefix, in order.
func (m Memory) Keys(ctx context.Context, prefix string) iter.Seq2[Entry, error] {
	return List[Entry](ctx, m.client, route("/v1/memory/%s/keys", m.scope), url.Values{"prefix": {prefix}})
}

// Search asks for the entries whose embeddings are nearest to one.
type Search struct {
	Embedding []float32      `json:"embedding"`
	Limit     int            `json:"limit,omitzero"`
	MinScore  *float64       `json:"min_score,omitzero"`
	Prefix    string         `json:"prefix,omitzero"`
	Filter    map[string]any `json:"filter,omitzero"`
}

// Search returns the nearest first.
func (m Memory) Search(ctx context.Context, s Search) ([]Entry, error) {
	matches, err := post[page[Entry]](ctx, m.client, route("/v1/memory/%s/search", m.scope), s)
	return matches.Items, err
}
