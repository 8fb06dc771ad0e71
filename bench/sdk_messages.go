package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/parley/parley/sdk/go/agent"
	"github.com/parley/parley/sdk/go/client"
)

func compareSDKMessages(ctx context.Context, s settings) error {
	return comparison{fmt.Sprintf("Messages through an SDK, %s", s.load), perSecond, s.load, []contender{
		{"JetStream, SyncAlways, Go client", through(startJetStream(syncAlways), workload.rate)},
		{"Parley embedded, Go SDK", withDefaults(s.binary, goMessages)},
		{"Parley embedded, Python SDK", withDefaults(s.binary, s.pythonSDK().messages)},
		{"Parley embedded, TypeScript SDK", withDefaults(s.binary, s.typeScriptSDK().messages)},
	}}.run(ctx, s.rounds)
}

// goMessages has goroutines that share one agent's client send to another agent's handler.
func goMessages(ctx context.Context, p parley, load workload) (figures, error) {
	sender, err := p.enrol(ctx, client.Registration{ID: "sender"})
	if err != nil {
		return nil, err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	mail, allRead, reader := newPostbag(load), make(chan struct{}), agent.New(readerID)
	reader.OnMessage = func(_ context.Context, e client.Event) error {
		if err := mail.receive(e.Data); err != nil {
			fail(err)
		} else if mail.unread == 0 {
			close(allRead)
		}
		return nil
	}
	stop, err := p.host(ctx, reader)
	defer stop()
	if err != nil {
		return nil, err
	}
	send := func(ctx context.Context, payload []byte) error {
		_, err := sender.Send(ctx, client.Message{To: readerID, Payload: text(payload)})
		return err
	}
	return load.timeSending(ctx, mail, slices.Repeat([]sendFunc{send}, load.senders), func(ctx context.Context) error {
		select {
		case <-allRead:
			return p.awaitAcks(ctx)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	})
}
