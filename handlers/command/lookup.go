package command

import (
	"context"
	"time"

	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/fault"
)

// renamingPause is longer than a request can go on that began on a node which had not heard that the mesh is erasable.
const renamingPause = CommitTimeout + 5*time.Second

// Lookup is how an erasable mesh finds a caller's text again. It is zero in any other.
type Lookup struct {
	Key erasure.LookupKey
	// Since is when the mesh became erasable, and Late says that it had been in use by then.
	Since time.Time
	Late  bool
}

// IsZero reports whether the mesh is not erasable.
func (l Lookup) IsZero() bool { return l.Key == erasure.LookupKey{} }

// Candidates returns each id that Streams.Named may have given, for a search that reads nothing from the log.
func (l Lookup) Candidates(hashed string) []string {
	switch {
	case l.IsZero():
		return []string{hashed}
	case l.Late:
		return []string{hashed, l.Key.OfStream(hashed)}
	default:
		return []string{l.Key.OfStream(hashed)}
	}
}

var errRenaming = fault.Unavailable.New("the mesh is becoming erasable, which takes %s", renamingPause)

// Named returns the id of the stream that a hash of a caller's text names. A stream's name is never erased, so an
// erasable mesh keys that hash. A stream from before keeps its name, or what it records would be done a second time.
func (s *Streams[S]) Named(ctx context.Context, hashed string) (string, error) {
	n := s.writer.node
	switch {
	case n.Lookup.IsZero() && n.IsErasable != nil && n.IsErasable():
		return "", errRenaming
	case n.Lookup.IsZero():
		return hashed, nil
	case !n.Lookup.Late:
		return n.Lookup.Key.OfStream(hashed), nil
	}
	// Another node may be about to begin the stream under its plain name. No append covers both names, so this one waits that out.
	isSettled := n.IsAlone() || n.Now().Sub(n.Lookup.Since) > renamingPause
	first, err := n.Log.Read(ctx, s.category.Stream(n.Mesh, hashed), 0, 1)
	switch {
	case err != nil || len(first) > 0:
		return hashed, LogError(err)
	case !isSettled:
		return "", errRenaming
	default:
		return n.Lookup.Key.OfStream(hashed), nil
	}
}

// OpenedBy returns the id of the stream that a request opens. A repeat gets the same one.
func (s *Streams[S]) OpenedBy(ctx context.Context, by Caller) (string, error) {
	if by.Key == "" {
		return NewID(), nil
	}
	return s.Named(ctx, by.StreamID())
}
