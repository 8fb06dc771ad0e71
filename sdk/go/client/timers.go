package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"time"
)

// Sleep fixes when a sleep of a call ends, unless an earlier run has, and returns how much of it is left.
func (c *Client) Sleep(ctx context.Context, id string, s Sleep) (time.Duration, error) {
	alarm, err := postCommand[Alarm](ctx, c, Path("/v1/calls/%s/sleep", id), commandAbout("calls.sleep", "call_id", id), s)
	return time.Duration(alarm.Seconds * float64(time.Second)), err
}

// Suspend gives an attempt back until the sleep of that name ends.
func (c *Client) Suspend(ctx context.Context, id string, attempt int, sleep string) error {
	return c.sendHarmless(ctx, Path("/v1/calls/%s/release", id), commandAbout("calls.release", "call_id", id), map[string]any{"attempt": attempt, "sleep": sleep})
}

// DelayedMessages yields those with a status, or with "" all, newest first.
func (c *Client) DelayedMessages(ctx context.Context, status string) iter.Seq2[DelayedMessage, error] {
	return List[DelayedMessage](ctx, c, "/v1/delayed-messages", url.Values{"status": {status}})
}

// CancelMessage keeps a delayed message from being sent. It is refused with already_sent if it comes too late.
func (c *Client) CancelMessage(ctx context.Context, id string) error {
	return c.send(ctx, http.MethodPost, Path("/v1/delayed-messages/%s/cancel", id), nil)
}
