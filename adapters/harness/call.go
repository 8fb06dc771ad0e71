package harness

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/sdk/go/client"
)

const (
	repeatPause = 50 * time.Millisecond
	// recordGrace is how long work that is done may take to be recorded once the SDK has gone.
	recordGrace = 3 * time.Second
)

// call is the attempt that the work is for.
type call struct {
	api *client.Client
	id  string
	// step is the SDK's. The names of this package's steps and deeds begin with it.
	step string
	// place is where this run's actions go in the journal.
	place client.Place
	clock *clock
	// gone closes when the SDK has gone.
	gone <-chan struct{}
}

// once names the nth deed of a kind, as every run of the step does.
func (c *call) once(identity string, n int) string {
	return fmt.Sprint("parley:", c.step, "/", identity, "/", n)
}

// untilDecided repeats a request under one idempotency key. After the first answer, the time counts as a wait for a person.
func (c *call) untilDecided(ctx context.Context, request func(ctx context.Context, wait bool) (decided bool, _ error)) error {
	ctx = client.WithKey(ctx, rand.Text())
	if decided, err := request(ctx, false); decided || err != nil && client.Code(err) != "held" {
		return err
	}
	defer c.clock.pause()()
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(repeatPause):
		}
		if decided, err := request(client.Waiting(ctx), true); decided || err != nil && client.Code(err) != "held" {
			return err
		}
	}
}

// recording returns the context for the record of work that is done. That goes on after the run has failed.
func (c *call) recording(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(client.WithKey(ctx, "")))
	go func() {
		select {
		case <-c.gone:
			time.AfterFunc(recordGrace, cancel)
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

func (c *call) writeStep(ctx context.Context, kind, name, branch string, result any) error {
	encoded, err := codec.Encode(result)
	if err != nil {
		return err
	}
	_, err = c.api.WriteStep(ctx, c.id, client.Step{Name: name, Kind: kind, Branch: branch, Attempt: c.place.Attempt, Result: encoded})
	return err
}

func below(branch, name string) string { return strings.TrimPrefix(branch+"/"+name, "/") }
