package edge

import (
	"bytes"
	"context"
	"io"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/parley/parley/domain/fault"
)

const (
	// envelopeRoom is how far a body may exceed --max-event-bytes. The exact
	// limit is on the stored event.
	envelopeRoom = 64 << 10
	// SmallBody is the size above which bodies share largeBodyBudget, so that memory is bounded
	// and large uploads cannot crowd out ordinary requests.
	SmallBody       = 64 << 10
	largeBodyBudget = 128 << 20
	// largeBodyShare is what one caller may hold of it.
	largeBodyShare = largeBodyBudget / 2
	budgetTimeout  = 2 * time.Second

	// LargeBodyTimeout is the time to send the rest of a body that is not small.
	LargeBodyTimeout = time.Minute
)

// MaxBodyBytes is the size of the largest body or frame.
func (l *Limits) MaxBodyBytes() int64 { return int64(l.maxEventBytes) + envelopeRoom }

// BodyTooLarge refuses one that is larger.
func (l *Limits) BodyTooLarge() error {
	return fault.TooLarge.At("body", "is over the limit of %d bytes (--max-event-bytes)", l.maxEventBytes)
}

// Budget is the pools of bytes that a large body draws on, each in full.
type Budget []*semaphore.Weighted

// Acquire takes size bytes, or refuses if there is no room soon.
func (b Budget) Acquire(ctx context.Context, size int64) error {
	ctx, cancel := context.WithTimeout(ctx, budgetTimeout)
	defer cancel()
	for i, pool := range b {
		if pool.Acquire(ctx, size) != nil {
			b[:i].Release(size)
			return fault.Overloaded.New("too many large requests are in progress")
		}
	}
	return nil
}

// Release gives bytes back.
func (b Budget) Release(size int64) {
	for _, pool := range b {
		pool.Release(size)
	}
}

// ReadBounded reads a body or a frame whose size is known, or else negative.
// Past SmallBody it takes its share of the budget, and calls isLarge, before it reads on.
func (l *Limits) ReadBounded(ctx context.Context, budget Budget, from io.Reader, size int64, isLarge func()) (data []byte, release func(), err error) {
	// The buffer grows with what arrives, since a size costs nothing to announce.
	buffer := bytes.NewBuffer(make([]byte, 0, min(max(size, 2*bytes.MinRead), 8*bytes.MinRead)+bytes.MinRead))
	if read, err := buffer.ReadFrom(io.LimitReader(from, SmallBody+1)); err != nil || read <= SmallBody {
		return buffer.Bytes(), func() {}, err
	}
	if size < 0 {
		size = l.MaxBodyBytes()
	}
	if err := budget.Acquire(ctx, size); err != nil {
		return nil, nil, err
	}
	isLarge()
	if _, err := buffer.ReadFrom(from); err != nil {
		budget.Release(size)
		return nil, nil, err
	}
	held := int64(buffer.Len())
	budget.Release(size - held)
	return buffer.Bytes(), func() { budget.Release(held) }, nil
}
