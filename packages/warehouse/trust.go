package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/parley/parley/sdk/go/agent"
	"github.com/parley/parley/sdk/go/client"
)

// trustLevels are those that an agent can give its data, from best to worst.
var trustLevels = []string{"trusted_internal_unsigned", "unknown", "semi_trusted_customer", "untrusted_external", "malicious_suspected"}

// withTrust gives a function's result no better trust than the rows have, and its error too, which can quote a row.
// It does so last, so that policy judges the query itself by who asked for it.
func withTrust[In, Out any](level string, run func(context.Context, In) (Out, error)) func(context.Context, In) (Out, error) {
	return func(ctx context.Context, in In) (Out, error) {
		out, errRun := run(ctx, in)
		if err := lowerTrust(ctx, level); err != nil {
			return *new(Out), fmt.Errorf("give the answer its trust: %w", err)
		}
		return out, errRun
	}
}

// lowerTrust has the running call read an entry of memory that has the level, since a call is lowered by what it reads.
func lowerTrust(ctx context.Context, level string) error {
	// A call that is worse already must not write the entry, which would then lower every later call as far.
	if slices.Index(trustLevels, agent.InfoOf(ctx).Trust) >= slices.Index(trustLevels, level) {
		return nil
	}
	memory, key := agent.Client(ctx).Memory("agent"), "rows/"+level
	version, err := memory.Get(ctx, key, new(any))
	if err != nil || version != 0 {
		return err
	}
	if _, err := memory.Write(ctx, key, client.Write{Value: "A call that has read the warehouse reads this, and so gets its trust.", Trust: level}); err != nil {
		return err
	}
	_, err = memory.Get(ctx, key, new(any))
	return err
}
