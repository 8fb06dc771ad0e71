package agent

import (
	"cmp"
	"context"

	"github.com/parley/parley/domain/canon"
	"github.com/parley/parley/sdk/go/client"
	"github.com/parley/parley/sdk/go/internal/deeds"
)

// requestCall sends a request for a call. If a model is repeating itself, and the
// call that it had made before has changed something, it returns that call instead.
func (r *run) requestCall(
	ctx context.Context, request client.Request, send func(context.Context, client.Request) (client.Call, error),
) (client.Call, error) {
	makeCall := func() (client.Call, error) {
		return whileHeld(ctx, r, func(ctx context.Context) (client.Call, error) { return send(ctx, request) })
	}
	toolCall := deeds.From(ctx)
	if toolCall == nil {
		return makeCall()
	}
	hash, err := hashOfRequest(request)
	if err != nil {
		// The server refuses such a request, and says why in words that a model can be told.
		return makeCall()
	}
	name, earlierID := toolCall.NextChild(hash)
	if earlierID != "" {
		earlier, err := r.api.GetCall(ctx, earlierID)
		if err != nil {
			return client.Call{}, err
		}
		if earlier.Consequential {
			if !earlier.Ended() || earlier.Status == "succeeded" {
				toolCall.NoteRepeat(cmp.Or(request.Target, request.Function))
			}
			return earlier, nil
		}
	}
	call, err := makeCall()
	if err == nil {
		toolCall.NoteChild(name, call.ID)
	}
	return call, err
}

// hashOfRequest leaves out where the request is made, and whether the call is waited for.
func hashOfRequest(request client.Request) (string, error) {
	request.Parent, request.Attempt, request.Branch, request.Detached = "", 0, "", false
	form, err := client.Canonical(request)
	return canon.Sum(form), err
}
