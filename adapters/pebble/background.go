package pebble

import (
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/rs/zerolog"

	"github.com/parley/parley/internal/pebblelog"
)

const (
	// backgroundLogInterval is the least time between two reports of failed background work.
	backgroundLogInterval = 10 * time.Second
	// backgroundPause is the wait before failed background work is tried again.
	backgroundPause = 100 * time.Millisecond
)

// openDB is pebble.Open, with an answer to failed writes. Pebble itself tries a flush or a compaction
// again at once and for ever, and logs each attempt, and it panics if it cannot begin a write-ahead log.
//
// Opening waits for a flush of the write-ahead log, so on a full disk it would
// never return, and it cannot be cancelled. openDB then leaves it, with its
// files still open, and returns the error. The process is expected to exit.
//
// A write that fails later ends the process, or else is reported to abandon if that is set.
func openDB(dir string, options *pebble.Options, log zerolog.Logger, abandon func(error)) (*pebble.DB, error) {
	type result struct {
		db  *pebble.DB
		err error
	}
	var (
		results  = make(chan result)
		opened   = make(chan struct{})
		sampled  = log.Sample(&zerolog.BurstSampler{Burst: 1, Period: backgroundLogInterval})
		failing  outage
		creating sync.RWMutex
	)
	exit := exitProcess(log)
	options.Logger = pebblelog.New(log)
	if abandon != nil {
		exit = blockForGood(abandon, &creating)
		options.Logger = exitingLogger{Logger: options.Logger, exit: exit}
	}
	options.FS = watchedFS{FS: options.FS, exit: exit, creating: &creating}
	options.EventListener = &pebble.EventListener{
		BackgroundError: func(err error) {
			select {
			case results <- result{err: err}:
				select {} // Returning would start the next attempt.
			case <-opened:
			}
			if isOutOfRoom(err) || failing.fail(time.Now()) {
				exit(err)
			}
			sampled.Error().Err(err).Msg("the log's background work failed, and is being tried again")
			time.Sleep(backgroundPause)
		},
		FlushEnd: func(info pebble.FlushInfo) {
			if info.Err == nil {
				failing.end()
			}
		},
		CompactionEnd: func(info pebble.CompactionInfo) {
			if info.Err == nil {
				failing.end()
			}
		},
		WALCreated: func(info pebble.WALCreateInfo) {
			select {
			case <-opened:
				if info.Err != nil {
					exit(info.Err)
				}
			default: // Open returns the error.
			}
		},
	}
	go func() {
		db, err := pebble.Open(dir, options)
		results <- result{db, err}
	}()
	first := <-results
	if first.err == nil {
		close(opened)
	}
	return first.db, first.err
}
