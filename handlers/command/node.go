package command

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/rs/zerolog"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/internal/quota"
	"github.com/parley/parley/internal/signal"
)

// viewTimeout is how long a request waits for a view before it is refused.
const viewTimeout = 5 * time.Second

// Node is what every feature may do: tell the time, read the log, and wait for a view or for news. It cannot append.
type Node struct {
	Mesh    string
	Log     Reader
	Catalog event.Catalog
	Clock   func() time.Time
	News    *signal.Topics
	Logger  zerolog.Logger
	Cache   Cache
	// MaxEventBytes is the size limit of a stored message, and of any payload.
	MaxEventBytes int
	// Name is set when other nodes may share the log, and names this one among them.
	Name string
	// PublicURL is where outsiders reach the mesh. It ends in no slash.
	PublicURL string
	// Lookup is zero unless the node encrypts payloads. IsErasable, if set, says whether the mesh has by now been told to.
	Lookup     Lookup
	IsErasable func() bool
	// Draining closes when the node begins to shut down. That ends every wait for news, so that requests in progress can finish.
	Draining <-chan struct{}

	// seen is the furthest position that this node has written or decided on.
	// Reads wait for it, so a caller reads its own writes.
	seen signal.Mark
}

// Cache keeps what a node has worked out from the log until its next start. Any of it may be gone by then.
type Cache interface {
	// Load reports false if there is nothing sound under that name.
	Load(name string, into any) bool
	Save(name string, value any) error
}

// View is a projection that can be waited for.
type View interface {
	Holds(event.Position) bool
	Await(context.Context, event.Position) error
}

// Now has the precision of the views, so that a time compares the same in both.
func (n *Node) Now() time.Time { return n.Clock().UTC().Truncate(time.Microsecond) }

// Position is at or past everything that this node has acknowledged.
func (n *Node) Position() event.Position { return n.seen.Load() }

// IsAlone reports whether no other node can share the log.
func (n *Node) IsAlone() bool { return n.Name == "" }

// NoteHead makes later reads wait for all that any node has written so far.
func (n *Node) NoteHead(ctx context.Context) error {
	head, err := n.Log.Head(ctx)
	n.seen.Advance(head)
	return LogError(err)
}

// NotePosition makes later reads wait for a position that any node gave out.
func (n *Node) NotePosition(ctx context.Context, position event.Position) error {
	if !n.Position().Before(position) {
		return nil
	}
	if err := n.NoteHead(ctx); err != nil {
		return err
	}
	if n.Position().Before(position) {
		return fault.Unavailable.New("the log has not got as far as the position %s", position)
	}
	return nil
}

// AwaitView waits until a view holds everything that this node has seen.
func (n *Node) AwaitView(ctx context.Context, view View) error {
	return AwaitPosition(ctx, view, n.Position())
}

// AwaitViewAtHead waits until a view holds what any node has written.
func (n *Node) AwaitViewAtHead(ctx context.Context, view View) error {
	if err := n.NoteHead(ctx); err != nil {
		return err
	}
	return n.AwaitView(ctx, view)
}

// AwaitPosition waits until a view holds everything up to the position.
func AwaitPosition(ctx context.Context, view View, position event.Position) error {
	if view.Holds(position) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, viewTimeout)
	defer cancel()
	err := view.Await(ctx, position)
	if err == nil || fault.Temporary(err) {
		return err
	}
	return fault.Unavailable.New("the views have not caught up with the log yet").Because(err)
}

// Locate finds a cursor's place in a view, or else gives the refusal. Another node may have
// handed the cursor out, so the view catches up with the log before it is refused.
func (n *Node) Locate(ctx context.Context, view View, find func() (seq int64, found bool, err error), refusal func() error) (int64, error) {
	if seq, found, err := find(); found || err != nil {
		return seq, err
	}
	if err := n.AwaitViewAtHead(ctx, view); err != nil {
		return 0, err
	}
	if seq, found, err := find(); found || err != nil {
		return seq, err
	}
	return 0, refusal()
}

// AwaitNews reports whether news came before it was time to stop waiting.
func (n *Node) AwaitNews(ctx context.Context, news <-chan struct{}, giveUp <-chan time.Time) (bool, error) {
	select {
	case <-news:
		return true, nil
	case <-giveUp:
	case <-n.Draining:
	case <-ctx.Done():
	}
	return false, ctx.Err()
}

// IsDraining reports whether the node has begun to shut down.
func (n *Node) IsDraining() bool {
	select {
	case <-n.Draining:
		return true
	default:
		return false
	}
}

// ErrShuttingDown is the refusal for work that arrives while the node drains.
var ErrShuttingDown error = fault.Unavailable.New("the server is shutting down")

// Event returns one that is known to be in the log.
func (n *Node) Event(ctx context.Context, ref event.Ref) (event.Event, error) {
	record, err := quota.ReadLog(ctx, func() (event.Record, int, error) {
		records, err := n.Log.Read(ctx, ref.Stream, ref.Revision, 1)
		if err != nil {
			return event.Record{}, 0, LogError(err)
		}
		if len(records) == 0 {
			return event.Record{}, 0, fmt.Errorf("the log has no event %s", ref)
		}
		return records[0], len(records[0].Bytes), nil
	})
	if err != nil {
		return event.Event{}, err
	}
	return n.Catalog.Decode(record)
}

// PositionOf returns the zero Position for an event that is not in the log.
func (n *Node) PositionOf(ctx context.Context, ref event.Ref) (event.Position, error) {
	anchor, err := n.AnchorAt(ctx, ref)
	return anchor.Position, err
}

// AnchorAt returns the zero Anchor for an event that is not in the log.
func (n *Node) AnchorAt(ctx context.Context, ref event.Ref) (event.Anchor, error) {
	if ref.IsZero() {
		return event.Anchor{}, nil
	}
	records, err := n.Log.Read(ctx, ref.Stream, ref.Revision, 1)
	if err != nil || len(records) == 0 || records[0].Ref != ref {
		return event.Anchor{}, LogError(err)
	}
	return records[0].Anchor(), nil
}

// FactAt is Node.Event for an event whose type is known too.
func FactAt[F event.Fact](ctx context.Context, n *Node, ref event.Ref) (fact F, err error) {
	e, err := n.Event(ctx, ref)
	if err != nil {
		return fact, err
	}
	fact, ok := e.Fact.(F)
	if !ok {
		return fact, fmt.Errorf("the event %s is a %s, not a %T", ref, e.Type, fact)
	}
	return fact, nil
}

// FactOf returns the first fact of type F among the events.
func FactOf[F event.Fact](events []event.Event) (fact F, found bool) {
	for i := range events {
		if fact, found = events[i].Fact.(F); found {
			break
		}
	}
	return fact, found
}

// NewID returns an id that sorts by time, which keeps the views' index of ids compact.
func NewID() string { return uuid.Must(uuid.NewV7()).String() }

// Reason is an error as one short line that an event can hold.
func Reason(err error) string {
	line, _, _ := strings.Cut(strings.ToValidUTF8(err.Error(), "?"), "\n")
	return fmt.Sprintf("%.500s", line)
}

// AwaitBuilt waits only if a view is being built again. It is for a read that can go by a view that is a moment behind.
func AwaitBuilt(ctx context.Context, view View) error {
	// Such a view has no position yet, and every event's is past this one.
	return AwaitPosition(ctx, view, event.Position{Prepare: 1})
}
