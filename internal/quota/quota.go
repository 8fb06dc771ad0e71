// Package quota bounds the stored bytes that requests hold in memory while their callers read the answers.
//
// The edge puts an Account in a request's context, and the code that loads large bodies does so through Read or ReadLog.
// A context with no account, such as a reactor's, is not limited.
package quota

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

const (
	// freeBytes of each request are not charged, so that small answers never wait behind large ones.
	freeBytes = 64 << 10
	// maxCharge is the most that one request is charged for its reads. An export reads any amount, but keeps only a page at a time.
	maxCharge = 16 << 20
	// maxCover is the most that is charged at once for an answer whose size is known, and which is held whole.
	maxCover = 32 << 20
	// bytesPerLogRead is how much of a limit allows one more read of the log at a time.
	bytesPerLogRead = 16 << 20
)

// Limit is the quota of one caller, or of a node.
type Limit struct {
	// A request's first charge is to first, and its later ones to further. With one pool, a burst
	// of requests that each need two bodies would fill it with first bodies, and none could finish.
	first, further *semaphore.Weighted
	// Requests that read many pages can fill further between them, and all need more.
	// last gives one of them at a time all that it can still need, so that it finishes.
	last     *semaphore.Weighted
	logReads *semaphore.Weighted
}

// NewLimit admits requests until they hold that many bytes, and lets those that it has admitted take three quarters as much again.
// With 64 MiB or more, any one request fits in each pool that it can need.
func NewLimit(bytes int64) *Limit {
	return &Limit{
		first:    semaphore.NewWeighted(bytes),
		further:  semaphore.NewWeighted(bytes / 2),
		last:     semaphore.NewWeighted(bytes / 4),
		logReads: semaphore.NewWeighted(bytes / bytesPerLogRead),
	}
}

// Account is what one request holds. It limits nothing until Open.
type Account struct {
	// Patient makes a read wait for room for as long as its context lasts. It is for a connection, which has no request to refuse.
	Patient bool
	// Copies is how many more times the edge holds what the request has read. Each copy is charged too.
	Copies int64

	mu     sync.Mutex
	limits []*Limit
	// used is how much the request has read, and the others are what it has been charged to each pool.
	used, first, further, last int64
}

type accountKey struct{}

// With makes every read under ctx count against the account.
func With(ctx context.Context, account *Account) context.Context {
	return context.WithValue(ctx, accountKey{}, account)
}

// Open sets the limits. Give the narrowest first, so that a caller who is over its own takes no place in the node's queue.
func (a *Account) Open(limits ...*Limit) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.limits = limits
}

// Release gives back all that the account holds. It can then be used again.
func (a *Account) Release() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.release()
}

func (a *Account) release() {
	if a.first > 0 {
		a.pools(firstPool).release(a.first)
		a.pools(furtherPool).release(a.further)
		a.pools(lastPool).release(a.last)
	}
	a.used, a.first, a.further, a.last = 0, 0, 0, 0
}

// Read charges for what load returns. Its size is known only once it is in memory, so when there is no room,
// Read drops it, waits for room, and loads it again. load must therefore be safe to repeat.
// Something else must bound how many loads run at once, as a pool of connections does.
func Read[T any](ctx context.Context, load func() (value T, size int, err error)) (T, error) {
	var none T
	account, limited := ctx.Value(accountKey{}).(*Account)
	for {
		value, size, err := load()
		if err != nil || !limited || account.tryCharge(int64(size)) {
			return value, err
		}
		if err := account.reserve(ctx, int64(size), maxCharge); err != nil {
			return none, err
		}
	}
}

// ReadLog is Read for the log, which takes any number of readers. It lets only a few loads run at once.
func ReadLog[T any](ctx context.Context, load func() (value T, size int, err error)) (T, error) {
	account, limited := ctx.Value(accountKey{}).(*Account)
	if !limited {
		return Read(ctx, load)
	}
	account.mu.Lock()
	reads := account.pools(logReadsPool)
	account.mu.Unlock()
	return Read(ctx, func() (none T, size int, err error) {
		if err := reads.acquire(ctx, 1, account.Patient); err != nil {
			return none, 0, err
		}
		defer reads.release(1)
		return load()
	})
}

// Cover waits until the request has been charged for size bytes in all. It is for an answer that
// costs nothing while it waits: one that is not loaded yet, or that may have come from a shared cache.
func Cover(ctx context.Context, size int) error {
	account, limited := ctx.Value(accountKey{}).(*Account)
	if !limited {
		return nil
	}
	account.mu.Lock()
	uncharged := int64(size) - account.used
	account.mu.Unlock()
	return account.reserve(ctx, uncharged, maxCover)
}

// tryCharge counts size as read, unless that would mean waiting.
func (a *Account) tryCharge(size int64) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.used+size == 0 {
		// What it waited for may have gone meanwhile, and a reader that finds nothing may then wait for days.
		a.release()
	}
	if due := a.due(size, maxCharge); due > 0 {
		from, charged := a.nextPools()
		if !from.tryAcquire(due) {
			return false
		}
		*charged += due
	}
	a.used += size
	return true
}

// reserve waits until the account holds enough for size more bytes. A first charge is at most mostAtFirst.
func (a *Account) reserve(ctx context.Context, size, mostAtFirst int64) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.first > 0 {
		return a.reserveMore(ctx, a.due(size, maxCharge))
	}
	due := a.due(size, mostAtFirst)
	if due == 0 {
		return nil
	}
	if err := a.pools(firstPool).acquire(ctx, due, a.Patient); err != nil {
		return err
	}
	a.first = due
	return nil
}

// reserveMore waits for due from further, or for the rest of maxCharge from last, whichever comes sooner.
func (a *Account) reserveMore(ctx context.Context, due int64) error {
	if due == 0 {
		return nil
	}
	further, last, rest := a.pools(furtherPool), a.pools(lastPool), maxCharge-a.charged()
	ctx, stop := context.WithCancel(ctx)
	gotLast := make(chan bool)
	go func() {
		err := last.acquire(ctx, rest, a.Patient)
		stop()
		gotLast <- err == nil
	}()
	err := further.acquire(ctx, due, a.Patient)
	stop()

	switch hasLast := <-gotLast; {
	case err == nil:
		a.further += due
		if hasLast {
			last.release(rest)
		}
	case hasLast:
		a.last = rest
	default:
		return err
	}
	return nil
}

func (a *Account) charged() int64 { return a.first + a.further + a.last }

func (a *Account) due(size, most int64) int64 {
	return max(0, min((a.used+size-freeBytes)*(1+a.Copies), most)-a.charged())
}

func (a *Account) nextPools() (from pools, charged *int64) {
	if a.first == 0 {
		return a.pools(firstPool), &a.first
	}
	return a.pools(furtherPool), &a.further
}

func firstPool(l *Limit) *semaphore.Weighted    { return l.first }
func furtherPool(l *Limit) *semaphore.Weighted  { return l.further }
func lastPool(l *Limit) *semaphore.Weighted     { return l.last }
func logReadsPool(l *Limit) *semaphore.Weighted { return l.logReads }

func (a *Account) pools(of func(*Limit) *semaphore.Weighted) pools {
	all := make(pools, len(a.limits))
	for i, limit := range a.limits {
		all[i] = of(limit)
	}
	return all
}
