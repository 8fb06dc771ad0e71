package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
)

// Erase searches the log for payloads, and has them erased unless it is a dry run. It returns when the search is over.
func (c *Client) Erase(ctx context.Context, request ErasureRequest) (ErasureReport, error) {
	return Do[ErasureReport](ctx, c, http.MethodPost, "/v1/erasures", request)
}

// GetErasure says how far one has got.
func (c *Client) GetErasure(ctx context.Context, id string) (ErasureReport, error) {
	return get[ErasureReport](ctx, c, Path("/v1/erasures/%s", id))
}

// Erasures yields them, newest first.
func (c *Client) Erasures(ctx context.Context) iter.Seq2[Erasure, error] {
	return List[Erasure](ctx, c, "/v1/erasures", url.Values{})
}

// PlaceLegalHold keeps some events from being erased.
func (c *Client) PlaceLegalHold(ctx context.Context, name string, terms HoldTerms) (LegalHold, error) {
	return Do[LegalHold](ctx, c, http.MethodPut, Path("/v1/legal-holds/%s", name), terms)
}

// ReleaseLegalHold ends one.
func (c *Client) ReleaseLegalHold(ctx context.Context, name, reason string) error {
	return c.send(ctx, http.MethodPost, Path("/v1/legal-holds/%s/release", name), HoldRelease{Reason: reason})
}

// LegalHolds yields those in force, in order of name.
func (c *Client) LegalHolds(ctx context.Context) iter.Seq2[LegalHold, error] {
	return List[LegalHold](ctx, c, "/v1/legal-holds", url.Values{})
}

// SetRetention has the payloads of a kind erased once they reach an age, such as 90d.
func (c *Client) SetRetention(ctx context.Context, kind, age string) (RetentionRule, error) {
	return Do[RetentionRule](ctx, c, http.MethodPut, Path("/v1/retention/%s", kind), Retention{Age: age})
}

// RemoveRetention has them kept for good.
func (c *Client) RemoveRetention(ctx context.Context, kind string) error {
	return c.send(ctx, http.MethodDelete, Path("/v1/retention/%s", kind), nil)
}

// RetentionRules yields those in force.
func (c *Client) RetentionRules(ctx context.Context) iter.Seq2[RetentionRule, error] {
	return List[RetentionRule](ctx, c, "/v1/retention", url.Values{})
}
