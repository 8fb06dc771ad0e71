package history

import (
	"context"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/paging"
	"github.com/parley/parley/projections/engine"
)

const (
	// stint is how long a partial search goes on before it gives what it has.
	stint = 100 * time.Millisecond
	// stretch is how many events it reads between looks at the clock.
	stretch = 1024
)

// PartialHistory is History that answers soon, with a page that may be short or empty. Its next is then where the search has got to.
func (s *Service) PartialHistory(ctx context.Context, by command.Caller, filter Filter, want paging.Request) (page paging.Page[codec.Raw], err error) {
	// That cursor may be of an event that an agent may not see.
	if err := by.Need(access.ReadAll); err != nil {
		return page, err
	}
	tail, err := s.openTail(ctx, by.Principal, filter, want.After)
	if err != nil {
		return page, err
	}
	found, reached, err := tail.searchAWhile(ctx, want.Limit)
	if err != nil {
		return page, err
	}
	page, err = s.pageOf(ctx, by, found)
	if reached.Seq != 0 {
		page.Next = reached.Ref.String()
	}
	return page, err
}

// searchAWhile also returns the last event that it has read, if it ran out of time.
func (t *Tail) searchAWhile(ctx context.Context, limit int) (found engine.Part[Entry], reached Entry, err error) {
	view, step := t.service.View, int64(1)
	if t.filter.Backwards {
		step = -1
	}
	if t.filter.Backwards && t.after == 0 {
		latest, err := view.Latest(ctx)
		if err != nil {
			return found, reached, err
		}
		t.after = latest.Seq + 1
	}
	for began := time.Now(); ; t.after = reached.Seq {
		if reached, err = view.Stretch(ctx, t.after, t.filter.Backwards, stretch); err != nil {
			return found, reached, err
		}
		t.filter.Bound = 0
		if reached.Seq != 0 {
			t.filter.Bound = reached.Seq + step
		}
		part, err := t.search(ctx, limit-len(found.Items))
		found = engine.Part[Entry]{Items: append(found.Items, part.Items...), More: part.More}
		if err != nil || found.More {
			return found, Entry{}, err
		}
		if reached.Seq == 0 || len(found.Items) == limit || sizeOf(found.Items) >= engine.PageBytes || time.Since(began) > stint {
			return found, reached, nil
		}
	}
}

func sizeOf(entries []Entry) (bytes int) {
	for _, entry := range entries {
		bytes += len(entry.Body)
	}
	return bytes
}
