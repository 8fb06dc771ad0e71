package agent

import (
	"context"
	"errors"
	"io"
	"net/http"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/parley/parley/sdk/go/client"
	"github.com/parley/parley/sdk/go/internal/wire"
)

// Handler registers the agent as a serverless one that is reached at endpoint, and returns
// what must be served there. It gets calls and no messages, and each call has five minutes.
func (a *Agent) Handler(ctx context.Context, endpoint string) (http.Handler, error) {
	s, err := a.register(ctx, "push", endpoint)
	if err != nil {
		return nil, err
	}
	s.work = context.WithoutCancel(ctx)
	verifier, err := standardwebhooks.NewWebhook(s.Secret)
	if err != nil {
		return nil, err
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, wire.MaxFrameBytes))
		if err != nil || verifier.Verify(body, r.Header) != nil {
			http.Error(w, "this is not signed by Parley", http.StatusUnauthorized)
			return
		}
		e, err := wire.As[client.Event](body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		o, err := wire.As[offer](e.Data)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		ctx, stop := context.WithCancelCause(r.Context())
		defer stop(nil)
		report := s.perform(ctx, &run{session: s, Info: o.Info, origin: o.Origin, event: e, yield: func() {}, stop: stop, pushed: true}, o.Input)
		if errors.Is(context.Cause(ctx), errAsleep) {
			w.WriteHeader(http.StatusAccepted)
			return
		}
		// A Report always encodes, and a write fails only when the server has gone.
		reply, _ := wire.Encode(report)
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(reply)
	}), nil
}
