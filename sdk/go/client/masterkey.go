package client

import "context"

// MasterKey lists the mesh's master keys by fingerprint, and the tokens that each has made.
func (c *Client) MasterKey(ctx context.Context) (MasterKeyStatus, error) {
	return get[MasterKeyStatus](ctx, c, "/v1/master-key")
}

// RotateMasterKey moves the mesh to a new master key. If the request retires the old one, the client's
// own token ends, and the answer has the new one.
func (c *Client) RotateMasterKey(ctx context.Context, request RotationRequest) (MasterKeyChange, error) {
	return post[MasterKeyChange](ctx, c, "/v1/master-key/rotate", request)
}

// RetireMasterKeys ends the tokens of every master key but the current one. The answer has the client's new token.
func (c *Client) RetireMasterKeys(ctx context.Context) (MasterKeyChange, error) {
	return post[MasterKeyChange](ctx, c, "/v1/master-key/retire", nil)
}

// RenewKey gets a key's token under the current master key.
func (c *Client) RenewKey(ctx context.Context, id string) (RenewedKey, error) {
	return post[RenewedKey](ctx, c, Path("/v1/keys/%s/renew", id), nil)
}
