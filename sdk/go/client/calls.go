package client

import (
	"cmp"
	"context"
	"iter"
	"net/http"

	"github.com/parley/parley/sdk/go/internal/wire"
)

// Ended reports whether the call has its outcome.
func (c Call) Ended() bool { return !c.EndedAt.IsZero() }

// Decode reads the result of a call that has succeeded, and else returns its Failure.
func (c Call) Decode(result any) error {
	if c.Status == "succeeded" {
		return wire.Decode(c.Result, result)
	}
	return cmp.Or(c.Error, &Failure{Message: "the call " + c.ID + " is " + c.Status})
}

func (f *Failure) Error() string { return f.Message }

// Start returns once the call is on disk.
func (c *Client) Start(ctx context.Context, r Request) (Call, error) {
	if wait := waitIn(ctx); wait != "" {
		return post[Call](ctx, c, "/v1/calls"+wait, r)
	}
	return postCommand[Call](ctx, c, "/v1/calls", commandAbout("call"), r)
}

// Call starts a call and waits for its outcome. A call that fails is no error here; see Call.Decode.
func (c *Client) Call(ctx context.Context, r Request) (Call, error) {
	call, err := postCommand[Call](ctx, c, "/v1/calls?wait="+longPoll.String(), command{name: "call", wait: longPoll}, r)
	if err != nil || call.Ended() {
		return call, err
	}
	return c.AwaitCall(ctx, call.ID)
}

// GetCall returns a call as it stands.
func (c *Client) GetCall(ctx context.Context, id string) (Call, error) {
	return get[Call](ctx, c, Path("/v1/calls/%s", id))
}

// AwaitCall waits for a call's outcome.
func (c *Client) AwaitCall(ctx context.Context, id string) (Call, error) {
	return await(ctx, c, Path("/v1/calls/%s", id), Call.Ended)
}

// Tree yields a call and all below it, each parent before its children.
func (c *Client) Tree(ctx context.Context, id string) iter.Seq2[Call, error] {
	return List[Call](ctx, c, Path("/v1/calls/%s/tree", id), nil)
}

// Cancel ends a call and all below it.
func (c *Client) Cancel(ctx context.Context, id, reason string) error {
	return c.send(ctx, http.MethodPost, Path("/v1/calls/%s/cancel", id), map[string]string{"reason": reason})
}

// Claim starts or renews work on a call.
func (c *Client) Claim(ctx context.Context, id string, claim Claim) error {
	return c.sendHarmless(ctx, Path("/v1/calls/%s/claim", id), commandAbout("calls.claim", "call_id", id), claim)
}

// Release gives a claim back, at no cost to the call. Without a Worker, it also turns an offer down.
func (c *Client) Release(ctx context.Context, id string, claim Claim) error {
	return c.send(ctx, http.MethodPost, Path("/v1/calls/%s/release", id), Claim{Attempt: claim.Attempt, Worker: claim.Worker})
}

// Report ends an attempt.
func (c *Client) Report(ctx context.Context, id string, report Report) error {
	_, err := postCommand[unread](ctx, c, Path("/v1/calls/%s/result", id), commandAbout("calls.result", "call_id", id), report)
	return err
}

// Note adds one to a call.
func (c *Client) Note(ctx context.Context, id string, note Note) error {
	_, err := postCommand[unread](ctx, c, Path("/v1/calls/%s/notes", id), commandAbout("calls.note", "call_id", id), note)
	return err
}

// Pause holds a call for a person's answer, and returns the approval that it waits for.
func (c *Client) Pause(ctx context.Context, id string, q Question) (Approval, error) {
	return post[Approval](ctx, c, Path("/v1/calls/%s/pause", id)+waitIn(ctx), q)
}
