package pebble

import (
	"context"

	"github.com/cockroachdb/pebble/v2"

	"github.com/parley/parley/handlers/command"
)

// Unfinished implements command.Store.
func (l *Log) Unfinished(context.Context) (job command.Job, _ error) {
	err := l.scan([]byte(unfinishedKey), []byte(unfinishedKey+"\x00"), func(mark *pebble.Iterator) error {
		if mark.First() {
			job = command.Job(mark.Value())
		}
		return nil
	})
	return job, err
}

// SetUnfinished implements command.Store.
func (l *Log) SetUnfinished(_ context.Context, job command.Job) error {
	l.inUse.RLock()
	defer l.inUse.RUnlock()
	if l.closed() {
		return errClosed
	}
	return l.db.Set([]byte(unfinishedKey), []byte(job), pebble.Sync)
}
