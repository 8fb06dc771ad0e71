package messages

import (
	"context"
	"sync"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/domain/trust"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
	"github.com/parley/parley/handlers/paging"
	view "github.com/parley/parley/projections/messages"
)

// InboxReader goes through an inbox in order.
type InboxReader struct {
	service *Service
	by      directory.Connected
	work    trust.Work
	query   InboxQuery
	cursor  *view.InboxCursor
	news    <-chan struct{}
	// turn is nil for a reader that needs no lease.
	turn *turn
	// Close releases the reader.
	Close func()
}

func (s *Service) openInbox(ctx context.Context, by access.Principal, q InboxQuery, after event.Ref) (_ *InboxReader, err error) {
	if err := s.Directory.CheckInbox(ctx, by, q.Agent, access.ReadAll); err != nil {
		return nil, err
	}
	needed := s.View.Reader
	if q.Offers {
		needed = s.View.WithOffers
	}
	if err := s.Node.AwaitView(ctx, needed); err != nil {
		return nil, err
	}
	q.After, err = s.PlaceInInbox(ctx, q.Agent, "after", after)
	if err != nil {
		return nil, err
	}
	reader := &InboxReader{service: s, by: directory.Connected{Principal: by}, query: q, cursor: s.View.OpenInbox(q)}
	reader.news, reader.Close = s.Node.News.Listen(view.InboxOf(q.Agent))
	return reader, nil
}

// TakeInbox waits until the agent has no other connection reading on this node, and then returns
// a reader that starts after its last ack. The server holds the lease for it until it is closed.
func (s *Service) TakeInbox(ctx context.Context, by access.Principal, id string) (*InboxReader, error) {
	release, err := s.readers.lock(ctx, id)
	if err != nil {
		return nil, err
	}
	// A connection gets its offers from a worker, apart from its mail.
	reader, err := s.openInbox(ctx, by, InboxQuery{Agent: id}, event.Ref{})
	if err != nil {
		release()
		return nil, err
	}
	stopListening := reader.Close
	reader.Close = func() {
		stopListening()
		if reader.turn != nil {
			reader.turn.end(ctx)
		}
		s.unleased.Delete(id)
		release()
	}
	// The lock tells this node's connections apart, so the lease names only the node.
	own := mesh.Reader{AgentID: id, Name: "node:" + s.Node.Name, TTL: mesh.DefaultLeaseTTL}
	if !s.readWithoutLease(ctx, own) {
		reader.turn = &turn{service: s, reader: own, connected: true}
	}
	return reader, nil
}

// readWithoutLease lets a connection to a server that is alone go by its lock, unless a reader over HTTP has the lease.
// Each of the two shows itself before it looks for the other, so they never both read.
func (s *Service) readWithoutLease(ctx context.Context, own mesh.Reader) bool {
	if !s.Node.IsAlone() {
		return false
	}
	s.unleased.Store(own.AgentID, nil)
	lease, err := s.Leases.State(ctx, own.AgentID)
	if err != nil || lease.Holder != "" && lease.Holder != own.Name {
		s.unleased.Delete(own.AgentID)
		return false
	}
	return true
}

// once reads one page, for which it waits that long, and closes the reader.
func (r *InboxReader) once(ctx context.Context, by command.Caller, limit int, wait time.Duration) (paging.Mail, error) {
	defer r.Close()
	r.work = by.Work
	for giveUp := time.After(wait); ; {
		page, err := r.Poll(ctx, limit)
		if err != nil || len(page) > 0 {
			return paging.MailOf(page), err
		}
		if woken, err := r.Await(ctx, giveUp); !woken {
			return paging.MailOf(nil), err
		}
	}
}

// Await follows a Poll that found nothing. It reports whether another is worth it, which it is not once giveUp fires or the node drains.
func (r *InboxReader) Await(ctx context.Context, giveUp <-chan time.Time) (bool, error) {
	news := r.news
	if r.turn != nil && r.turn.standingBy {
		news = after(standbyInterval)
	}
	return r.service.Node.AwaitNews(ctx, news, giveUp)
}

// Poll returns the next events, if there are any and it is this reader's turn.
func (r *InboxReader) Poll(ctx context.Context, limit int) ([]Entry, error) {
	s := r.service
	for {
		if r.turn != nil && !r.turn.held {
			if err := r.turn.try(ctx); !r.turn.held {
				return nil, err
			}
			r.cursor = s.View.OpenInbox(r.query)
		}
		page, err := r.cursor.Next(ctx, s.Node.Now(), limit)
		if err != nil || len(page) == 0 {
			return nil, err
		}
		if r.turn != nil {
			if err := r.turn.confirm(ctx, page); err != nil {
				return nil, err
			}
			if !r.turn.held {
				continue
			}
		}
		return r.handOver(ctx, page)
	}
}

func (r *InboxReader) handOver(ctx context.Context, read []Entry) ([]Entry, error) {
	s := r.service
	// The caller may have been shut out while it waited.
	if err := s.Directory.Reconfirm(ctx, &r.by); err != nil {
		return nil, err
	}
	if err := r.by.NeedSelfOr(r.query.Agent, access.ReadAll); err != nil {
		return nil, err
	}
	page, err := s.withCopies(ctx, read)
	if err != nil {
		return nil, err
	}
	if len(page) < len(read) {
		rest := r.query
		rest.After = page[len(page)-1].Seq
		r.cursor = s.View.OpenInbox(rest)
	}
	if err := s.Trust.Deliver(ctx, command.Caller{Principal: r.by.Principal, Work: r.work}, r.query.Agent, page); err != nil {
		return nil, err
	}
	return page, nil
}

// inboxLocks lets one connection at a time read each inbox.
type inboxLocks struct {
	// released has, for each inbox in use, a channel that closes when it is free.
	released sync.Map
}

func (l *inboxLocks) lock(ctx context.Context, id string) (release func(), err error) {
	mine := make(chan struct{})
	for {
		theirs, taken := l.released.LoadOrStore(id, mine)
		if !taken {
			return func() {
				l.released.Delete(id)
				close(mine)
			}, nil
		}
		select {
		case <-theirs.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
