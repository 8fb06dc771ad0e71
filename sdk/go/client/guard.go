package client

import (
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"net/url"

	"github.com/parley/parley/domain/canon"
)

// Hash returns the action hash.
func (a Action) Hash() (string, error) {
	form, err := Canonical(a)
	if err != nil {
		return "", err
	}
	return canon.Sum(form), nil
}

// Proposal is an action, and where it comes from.
type Proposal struct {
	Action
	CallID string   `json:"call_id,omitzero"`
	Trust  string   `json:"trust,omitzero"`
	TTL    Duration `json:"ttl,omitzero"`
	// Once names the deed. With the tool and the action, it is done at most once.
	Once        string `json:"once,omitzero"`
	Idempotent  bool   `json:"idempotent,omitzero"`
	CausationID string `json:"causation_id,omitzero"`
	Place
}

// Authorize asks whether an agent may act. Any error is a denial.
func (c *Client) Authorize(ctx context.Context, p Proposal) (Decision, error) {
	return postCommand[Decision](ctx, c, "/v1/authorize"+waitIn(ctx), commandAbout("authorize").unlessWaiting(ctx), p)
}

// Approved reports whether a person has said yes.
func (a Approval) Approved() bool { return a.Status == "approved" }

// Approvals yields those that have a status, or with "" all, newest first.
func (c *Client) Approvals(ctx context.Context, status string) iter.Seq2[Approval, error] {
	return List[Approval](ctx, c, "/v1/approvals", url.Values{"status": {status}})
}

// AwaitApproval waits until an approval is no longer pending.
func (c *Client) AwaitApproval(ctx context.Context, id string) (Approval, error) {
	return await(ctx, c, Path("/v1/approvals/%s", id), func(a Approval) bool { return a.Status != "pending" })
}

// Approve says yes.
func (c *Client) Approve(ctx context.Context, id string, answer Answer) (Approval, error) {
	return post[Approval](ctx, c, Path("/v1/approvals/%s/approve", id), answer)
}

// Reject says no.
func (c *Client) Reject(ctx context.Context, id string, answer Answer) (Approval, error) {
	return post[Approval](ctx, c, Path("/v1/approvals/%s/reject", id), answer)
}

// Edit says yes to the action with other parameters.
func (c *Client) Edit(ctx context.Context, id string, answer Answer, parameters any) (Approval, error) {
	return post[Approval](ctx, c, Path("/v1/approvals/%s/edit", id), struct {
		Answer
		Parameters any `json:"parameters"`
	}{answer, parameters})
}

// Consume spends an approval on the action that has that hash.
func (c *Client) Consume(ctx context.Context, id, actionHash string) error {
	// A key that outlasted the process would let a second run spend it again.
	return c.send(WithKey(ctx, ""), http.MethodPost, Path("/v1/approvals/%s/consume", id), Answer{ActionHash: actionHash})
}

// Receipts yields the chain, oldest first, each as it was hashed.
func (c *Client) Receipts(ctx context.Context) iter.Seq2[json.RawMessage, error] {
	return List[json.RawMessage](ctx, c, "/v1/receipts", nil)
}
