package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/memory"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/erasures"
	"github.com/parley/parley/internal/signal"
	"github.com/parley/parley/internal/textfile"
	api "github.com/parley/parley/sdk/go/client"
)

const (
	progressInterval = 250 * time.Millisecond
	// maxEventsPrinted leaves the rest of a long list to --json.
	maxEventsPrinted = 20
)

// eraseFlags has lists only to refuse a flag that is given twice, whose first value would go unerased.
type eraseFlags struct {
	erasure.ErasureRequest
	containing, calls, cursors, scopes, keys []string
	before                                   moment
}

func eraseCommand() *cobra.Command {
	var flags eraseFlags
	cmd := &cobra.Command{
		Use: "erase", Short: "Erase payloads for good, and keep every proof", Args: exactly(),
		Example: `  parley erase --containing ada@example.com --dry-run
  parley erase --containing ada@example.com --reason "ticket 4711"`,
	}
	r := newRemote(cmd)
	cmd.RunE = r.run(func(cmd *cobra.Command, client *api.Client, _ []string) error {
		request, err := flags.request(cmd)
		if err != nil {
			return err
		}
		report, err := erase(cmd, client, request)
		if err != nil {
			return err
		}
		return r.text(cmd, report, describeErasure(report))
	})
	f := cmd.Flags()
	f.StringArrayVar(&flags.containing, "containing", nil, "the payloads that have this `text`; - reads it from standard input, which keeps it out of your shell's history")
	f.StringArrayVar(&flags.calls, "call", nil, "the tree of the call with this `id`, with its actions and what began it")
	f.StringArrayVar(&flags.cursors, "event", nil, "the event with this `cursor`")
	f.StringArrayVar(&flags.scopes, "memory", nil, "this `scope` of memory, such as global or agent:billing")
	f.StringArrayVar(&flags.keys, "key", nil, "with --memory: only this `key`")
	f.Var(&flags.before, "before", "all before a date, a time, or how long ago, such as 90d")
	f.StringVar((*string)(&flags.Kind), "kind", "", "with --before: only this `kind`: "+kindNames())
	f.StringVar(&flags.Reason, "reason", "", "why; it is kept for good")
	f.BoolVar(&flags.DryRun, "dry-run", false, "only show what would go")
	completeFlag(cmd, "kind", erasure.Kinds()...)
	cmd.MarkFlagsOneRequired("containing", "call", "event", "memory", "before")
	cmd.MarkFlagsMutuallyExclusive("containing", "call", "event", "memory", "before")
	return cmd
}

func (f eraseFlags) request(cmd *cobra.Command) (request erasure.ErasureRequest, err error) {
	request = f.ErasureRequest
	if max(len(f.containing), len(f.calls), len(f.cursors), len(f.scopes), len(f.keys)) > 1 {
		return request, errors.New("a flag is given twice; ask for each erasure by itself")
	}
	// A shell variable that is not set must not widen one key to its scope, or one kind to all.
	if f.keys != nil && (f.keys[0] == "" || f.scopes == nil) {
		return request, errors.New("--key goes with --memory, and must not be empty")
	}
	if err := f.Kind.Check(); err != nil && cmd.Flags().Changed("kind") {
		return request, err
	}
	request.ID, request.Before, request.Call = command.NewID(), f.before.Time, cmp.Or(f.calls...)
	if f.scopes != nil {
		request.Memory = &erasure.MemoryToErase{Scope: memory.Scope(f.scopes[0]), Key: cmp.Or(f.keys...)}
	}
	if f.containing != nil {
		if request.Containing, err = textOrStdin(cmd, f.containing[0]); err != nil {
			return request, err
		}
	}
	request.Event, err = event.ParseRef(cmp.Or(f.cursors...))
	return request, err
}

func textOrStdin(cmd *cobra.Command, text string) (*string, error) {
	if text != "-" {
		return &text, nil
	}
	const mostBytes = 1 << 20
	read, err := textfile.ReadAll(io.LimitReader(cmd.InOrStdin(), mostBytes))
	return new(string(read)), err
}

// erase asks again through a restart of the server, since the text that it searches for is stored nowhere.
func erase(cmd *cobra.Command, client *api.Client, request erasure.ErasureRequest) (report erasures.ErasureReport, err error) {
	ctx := cmd.Context()
	if _, err := callAPI[struct{}](ctx, client, http.MethodGet, "/v1/retention", nil); err != nil {
		return report, err // A server that is away from the start is not waited for.
	}
	stopWatching := watchSearch(ctx, client, request.ID)
	err = retryThroughOutage(ctx, cmd, func() (err error) {
		report, err = callAPI[erasures.ErasureReport](ctx, client, http.MethodPost, "/v1/erasures", request)
		return err
	})
	stopWatching()
	if err == nil && !request.DryRun && ctx.Err() == nil {
		err = awaitErasure(cmd, client, &report.Erasure)
	}
	if ctx.Err() != nil && !request.DryRun {
		return report, fmt.Errorf("interrupted; if its search was complete the erasure goes on, as 'parley erasures show %s' says", request.ID)
	}
	return report, cmp.Or(err, ctx.Err())
}

func watchSearch(ctx context.Context, client *api.Client, id string) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		show, finish := shareBar("Searching")
		defer finish()
		for signal.Pause(ctx, progressInterval) {
			// Another node knows nothing of the search, which costs only a step of the bar.
			if x, err := callAPI[erasure.Erasure](ctx, client, http.MethodGet, api.Path("/v1/erasures/%s", id), nil); err == nil && x.Searched > 0 {
				show(x.Searched)
			}
		}
	}()
	return func() {
		cancel()
		<-stopped
	}
}

// awaitErasure returns once it is done, or only EventStoreDB's operator can take it further.
func awaitErasure(cmd *cobra.Command, client *api.Client, x *erasure.Erasure) error {
	show, finish := shareBar("Erasing")
	defer finish()
	path := api.Path("/v1/erasures/%s", x.ID) + "?wait=" + progressInterval.String()
	return retryThroughOutage(cmd.Context(), cmd, func() error {
		for x.Status != erasure.Done && x.Status != erasure.AwaitingScavenge {
			now, err := callAPI[erasure.Erasure](cmd.Context(), client, http.MethodGet, path, nil)
			if err != nil {
				return err
			}
			*x = now
			// The last step is the purge.
			show(float64(x.Destroyed) / float64(x.Count+x.Count/10+1))
		}
		return nil
	})
}

var obstacles = map[erasure.Obstacle]string{
	erasure.Open:         "belong to work that is not finished; ask again once it is",
	erasure.OnHold:       "are under a legal hold",
	erasure.NotEncrypted: "were stored before the mesh became erasable",
	erasure.NotPayload:   "have it outside their payload, as in an id or a name",
}

func describeErasure(report erasures.ErasureReport) string {
	var said strings.Builder
	switch report.Status {
	case erasure.DryRun:
		fmt.Fprintf(&said, "This would erase the payloads of %d events. Nothing was erased.\n", report.Count)
	case erasure.Searching:
		fmt.Fprintf(&said, "The erasure %s has not finished its search, and has erased nothing. If the request was cut short, ask again.\n", report.ID)
	case erasure.Done:
		fmt.Fprintf(&said, "The erasure %s is done: the payloads of %d events are gone.\n", report.ID, report.Count)
	case erasure.AwaitingScavenge:
		fmt.Fprintf(&said, "The erasure %s took the payloads of %d events, and Parley shows them no more. "+
			"It is NOT done: EventStoreDB has their keys until you scavenge it.\n", report.ID, report.Count)
	default:
		fmt.Fprintf(&said, "The erasure %s is %s: the keys of %d of its %d events are destroyed.\n", report.ID, report.Status, report.Destroyed, report.Count)
	}
	describeEvents(&said, report.Events, "", report.Count)
	for _, obstacle := range slices.Sorted(maps.Keys(report.Left)) {
		fmt.Fprintf(&said, "LEFT: %d events %s.\n", report.Left[obstacle], obstacles[obstacle])
		describeEvents(&said, report.LeftEvents, obstacle, report.Left[obstacle])
	}
	fmt.Fprintf(&said, "Out of Parley's reach: %s.\n", strings.Join(report.OutOfReach, "; "))
	return said.String()
}

func describeEvents(said io.Writer, events []erasures.SelectedEvent, because erasure.Obstacle, total int64) {
	var printed int64
	for _, e := range events {
		if e.Because == because && printed < maxEventsPrinted {
			fmt.Fprintf(said, "  %s  %s  %s\n", localTime(e.Recorded), e.Type, e.Cursor)
			printed++
		}
	}
	if printed > 0 && printed < total {
		fmt.Fprintf(said, "  and %d more; --json lists up to 1,000\n", total-printed)
	}
}
