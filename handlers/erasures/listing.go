package erasures

import (
	"context"
	"iter"
	"time"

	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers/command"
)

type listings = *command.Streams[erasure.Listing]

// begin records a request, and returns what would confirm it with nothing listed.
func begin(ctx context.Context, streams listings, by command.Caller, id string, scope erasure.Scope, reason string) (erasure.Confirmed, error) {
	begun, err := streams.Execute(ctx, id, command.Command[erasure.Listing]{
		By: by,
		Decide: func(state erasure.Listing, _ time.Time) ([]event.Fact, error) {
			return state.Begin(id, scope, reason), nil
		},
	})
	if err != nil {
		return erasure.Confirmed{}, err
	}
	start := begun.Events[0].Revision
	return erasure.Confirmed{Search: erasure.Search{ErasureID: id, Start: start}, End: start + 1}, nil
}

// extend records one more list of a search.
func extend(ctx context.Context, streams listings, by command.Caller, found *erasure.Confirmed, list erasure.Listed) error {
	list.Search = found.Search
	_, err := streams.Execute(ctx, found.ErasureID, command.Command[erasure.Listing]{
		By:     by,
		Decide: func(state erasure.Listing, _ time.Time) ([]event.Fact, error) { return state.Extend(list) },
	})
	found.End++
	return err
}

// lists yields those of a job from a revision on. No other search comes between them.
func lists(ctx context.Context, node *command.Node, job erasure.Job, from int64) iter.Seq2[erasure.Listed, error] {
	return func(yield func(erasure.Listed, error) bool) {
		for ref := (event.Ref{Stream: job.Request(node.Mesh).Stream, Revision: from}); ref.Revision < job.End; ref.Revision++ {
			if list, err := command.FactAt[erasure.Listed](ctx, node, ref); !yield(list, err) || err != nil {
				return
			}
		}
	}
}
