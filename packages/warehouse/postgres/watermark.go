package postgres

import "slices"

// maxSpan is how far apart two transaction ids may be for a row's 32 bits of one to be compared safely.
const maxSpan = 1 << 30

// snapshot is the state of the server's transactions at one moment.
type snapshot struct {
	// Table changes when the table is made anew, as by a restore.
	Table uint32 `json:"table"`
	// Timeline changes after a failover or a recovery to an earlier time, when ids that were seen before can be given out again.
	Timeline uint32 `json:"timeline"`
	// Each transaction below Min has ended, and none from Max on has. Running has those between that have not, but a standby lists none.
	Min     uint64   `json:"min"`
	Max     uint64   `json:"max"`
	Running []uint64 `json:"running,omitempty"`
}

// watermark is the state of a feed. A pass reads, in the order of their keys, the rows that were written by the transaction From or a later one.
// Once it is over, every row that was committed at its Snapshot has been read.
type watermark struct {
	Snapshot snapshot `json:"snapshot"`
	// From is 0 in a pass over all rows.
	From uint64 `json:"from,omitzero"`
	// After is the last key that was read. It is nil once the pass is over.
	After []string `json:"after,omitzero"`
}

// follows reports false after a restore or a failover, or on a standby that lags behind the server which gave the other snapshot.
func (s snapshot) follows(before snapshot) bool {
	return s.Table == before.Table && s.Timeline == before.Timeline && s.Min >= before.Min && s.Max >= before.Max
}

// at returns the watermark to read the next page with, and false if no transaction has ended since the last pass.
func (w watermark) at(now snapshot) (watermark, bool) {
	if w.After == nil {
		from := oldestNew(w.Snapshot, now)
		return watermark{Snapshot: now, From: from}, from != now.Max
	}
	if !now.follows(w.Snapshot) {
		// This page may lack rows, so the next pass must be over all of them.
		w.Snapshot = snapshot{}
	}
	return w, true
}

// oldestNew returns the lowest id that a row can have if it was committed between two snapshots, or 0 if that cannot be known.
//
// Say that 10 and 12 were running before, and that 12 has ended since. Its rows have the id 12, or a higher one if it wrote them under a savepoint,
// so the pass starts at 12. The rows of 10 cannot be seen yet, and the pass after its end will start at 10, however long that takes.
func oldestNew(before, now snapshot) uint64 {
	if !now.follows(before) || now.Max-before.Min > maxSpan {
		return 0
	}
	if len(before.Running) == 0 {
		return before.Min
	}
	oldest := before.Max
	for _, id := range before.Running {
		if !slices.Contains(now.Running, id) {
			oldest = min(oldest, id)
		}
	}
	return oldest
}
