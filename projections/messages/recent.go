package messages

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/projections/engine"
)

// RecentBytes is how much mail is kept in memory. It is well above a batch, so that mail stays until the database has it.
const RecentBytes = 8 << 20

// recentMail is the end of all inboxes, in memory. The runner adds a batch before it folds it, so a reader
// that is keeping up waits for no commit, and a broadcast costs its readers no query.
type recentMail struct {
	mu        sync.RWMutex
	byAddress map[event.Address][]mail
	// order has the address of each mail, oldest first.
	order []event.Address
	bytes int
	// It has all mail whose seq is above floor, up to head.
	floor, head int64
}

type mail struct {
	engine.Entry
	expires time.Time
	// resubscribed marks, in place of an event, that the agent of this address may have other addresses from here on.
	resubscribed bool
}

// add takes in the rows that it has not seen, and returns the addresses that have news.
func (r *recentMail) add(rows []engine.Row) (reached []event.Address) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byAddress == nil {
		r.byAddress = map[event.Address][]mail{}
	}
	put := func(to event.Address, m mail) {
		r.byAddress[to] = append(r.byAddress[to], m)
		r.order = append(r.order, to)
		r.bytes += m.size()
	}
	for i := range rows {
		row := &rows[i]
		if row.Seq <= r.head {
			continue
		}
		r.head = row.Seq
		switch row.Fact.(type) {
		case call.Requested:
			continue // As in isMail.
		case mesh.Registered, mesh.Departed:
			put(event.Unicast(row.Subject), mail{Entry: engine.Entry{Seq: row.Seq}, resubscribed: true})
		}
		if row.Address != "" {
			expires, _ := row.Expiry()
			put(row.Address, mail{Entry: engine.Entry{Seq: row.Seq, Ref: row.Ref(), Body: row.Bytes}, expires: expires})
			reached = append(reached, row.Address)
		}
	}
	for r.bytes > RecentBytes {
		r.dropOldest()
	}
	return slices.Compact(reached)
}

func (m mail) size() int {
	const overhead = 200
	return overhead + len(m.Body)
}

// forget leaves all mail so far to the database.
func (r *recentMail) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(r.order) > 0 {
		r.dropOldest()
	}
}

func (r *recentMail) dropOldest() {
	address := r.order[0]
	queue := r.byAddress[address]
	r.floor = queue[0].Seq
	r.bytes -= queue[0].size()
	r.order = r.order[1:]
	queue[0] = mail{}
	r.byAddress[address] = queue[1:]
	if len(queue) == 1 {
		delete(r.byAddress, address)
	}
}

// read returns the first mail after a seq, and the seq up to which that is all. ok is false if only the database can tell.
func (r *recentMail) read(addresses []event.Address, after int64, now time.Time, limit int) (page []engine.Entry, through int64, ok bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if after < r.floor {
		return nil, 0, false
	}
	for _, address := range addresses {
		queue := r.byAddress[address]
		start, _ := slices.BinarySearchFunc(queue, after+1, func(m mail, seq int64) int { return cmp.Compare(m.Seq, seq) })
		for i, taken := start, 0; i < len(queue) && taken < limit; i++ {
			switch m := &queue[i]; {
			case m.resubscribed:
				return nil, 0, false
			case m.expires.IsZero() || m.expires.After(now):
				page, taken = append(page, m.Entry), taken+1
			}
		}
	}
	slices.SortFunc(page, func(a, b engine.Entry) int { return cmp.Compare(a.Seq, b.Seq) })
	if len(page) < limit {
		return page, max(after, r.head), true
	}
	return page[:limit], page[limit-1].Seq, true
}
