package event

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"strconv"
	"strings"
	"sync"
)

// ErrConflict is a log's answer when a stream is not at the expected revision.
var ErrConflict = errors.New("the stream is not at the expected revision")

// ConflictError is ErrConflict from a log that says where the stream ends.
type ConflictError struct{ Next int64 }

func (ConflictError) Error() string { return ErrConflict.Error() }
func (ConflictError) Unwrap() error { return ErrConflict }

// Record is an event as a log hands it back.
type Record struct {
	Ref
	Position Position
	Bytes    []byte
	// Encrypted is set once Bytes have been decrypted, to what the log holds.
	Encrypted []byte
	// Shared, if a log sets it, lets the followers of a record decode it once between them.
	Shared *Shared
}

// Stored is what the log holds, and so what the audit tree covers.
func (r Record) Stored() []byte { return stored(r.Encrypted, r.Bytes) }

// Anchor shows whether a log is still the one that something was derived from.
type Anchor struct {
	Ref      Ref
	Position Position
	Digest   [sha256.Size]byte
}

// Anchor returns one that only this record matches.
func (r Record) Anchor() Anchor { return Anchor{r.Ref, r.Position, sha256.Sum256(r.Stored())} }

// Shared is the decoding of one record.
type Shared struct {
	// Sealed, if the log has it at hand, is the event that was appended. Only the attributes are taken
	// from it: a fact is always read from its data, so that it is the same in a replay.
	Sealed *Event

	once  sync.Once
	event *Event
	err   error
}

// Attributes reads the record without its fact, and so whatever its type. What it returns must not be changed in place.
func (r Record) Attributes() (*Event, error) {
	if r.Shared != nil && r.Shared.Sealed != nil {
		return r.Shared.Sealed, nil
	}
	e, err := Parse(r.Bytes)
	return &e, err
}

// Decode reads the record as an event of that category. What it returns must not be changed in place.
func (r Record) Decode(category Category) (Event, error) {
	e, err := r.decode(category)
	e.Encrypted = r.Encrypted
	return e, err
}

func (r Record) decode(category Category) (Event, error) {
	if r.Shared == nil {
		return category.Decode(r.Bytes)
	}
	if sealed := r.Shared.Sealed; sealed != nil && sealed.Fact == nil && len(category.Facts) == 0 {
		return *sealed, nil
	}
	r.Shared.once.Do(func() {
		r.Shared.event = new(Event)
		if sealed := r.Shared.Sealed; sealed != nil && sealed.Fact != nil {
			*r.Shared.event, r.Shared.err = category.withFact(*sealed)
		} else {
			*r.Shared.event, r.Shared.err = category.Decode(r.Bytes)
		}
	})
	return *r.Shared.event, r.Shared.err
}

// Position is a place in one log. Positions can be compared and nothing else:
// they have gaps. The zero Position lies before the first event.
type Position struct{ Commit, Prepare uint64 }

// Before reports whether p lies earlier in the log than other.
func (p Position) Before(other Position) bool {
	return cmp.Or(cmp.Compare(p.Commit, other.Commit), cmp.Compare(p.Prepare, other.Prepare)) < 0
}

func (p Position) String() string {
	return strconv.FormatUint(p.Commit, 10) + "." + strconv.FormatUint(p.Prepare, 10)
}

// ParsePosition reads what Position.String wrote.
func ParsePosition(text string) (p Position, ok bool) {
	commit, prepare, _ := strings.Cut(text, ".")
	var commitErr, prepareErr error
	p.Commit, commitErr = strconv.ParseUint(commit, 10, 64)
	p.Prepare, prepareErr = strconv.ParseUint(prepare, 10, 64)
	return p, commitErr == nil && prepareErr == nil
}

// CheckRun returns an error unless the events can be one append: at least one,
// all of one stream, with consecutive revisions.
func CheckRun(events []Event) error {
	if len(events) == 0 {
		return errors.New("an append needs an event")
	}
	for i := range events {
		if events[i].Stream != events[0].Stream || events[i].Revision != events[0].Revision+int64(i) {
			return errors.New("the events of an append must follow one another in one stream")
		}
	}
	return nil
}
