package client

import (
	"context"
	"io"
	"iter"
	"net/http"
)

// Backup starts a backup of the embedded log, for parley restore. It is whole only if it is read to its end without an error.
func (c *Client) Backup(ctx context.Context) (io.ReadCloser, error) {
	return c.Open(ctx, http.MethodPost, "/v1/backups", nil)
}

// Held yields the work that a restore still holds, oldest first.
func (c *Client) Held(ctx context.Context) iter.Seq2[HeldWork, error] {
	return List[HeldWork](ctx, c, "/v1/held", nil)
}

// ReleaseHeld lets held work go on, though it may have run already.
func (c *Client) ReleaseHeld(ctx context.Context, id string) (ReleasedWork, error) {
	return post[ReleasedWork](ctx, c, Path("/v1/held/%s/release", id), nil)
}

// ReleaseAllHeld is ReleaseHeld for all that is still held.
func (c *Client) ReleaseAllHeld(ctx context.Context) (ReleasedWork, error) {
	return post[ReleasedWork](ctx, c, "/v1/held/release", nil)
}

// CancelHeld keeps held work from going on.
func (c *Client) CancelHeld(ctx context.Context, id string) error {
	return c.send(ctx, http.MethodPost, Path("/v1/held/%s/cancel", id), nil)
}
