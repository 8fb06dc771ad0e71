// Package esdb is the log in EventStoreDB, which any number of nodes can share.
package esdb

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/EventStore/EventStore-Client-Go/v4/esdb"
	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/rs/zerolog"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/parley/parley/domain/event"
)

const retainedStreamsCached = 50_000

// Options says which server to use, and for which mesh.
type Options struct {
	// URL is a connection string: esdb://... or esdb+discover://...
	URL  string
	Mesh string
	// Catalog says which streams age, and Retention, if set, how long their events are kept.
	Catalog   event.Catalog
	Retention time.Duration
	Logger    zerolog.Logger
}

// Log implements command.Store.
type Log struct {
	catalog   event.Catalog
	connector connector
	finder    finder
	// prefix begins the name of each of the mesh's streams.
	prefix    string
	retention time.Duration
	// retained holds the streams whose $maxAge is known to be right.
	retained *lru.Cache[event.Stream, struct{}]

	drops atomic.Int64

	reclaiming sync.Mutex
	// lingering is a replaced event that was still in $all when Reclaim last looked.
	lingering event.Position

	mu sync.Mutex
	// live is nil while nobody follows the log.
	live *liveFeed
}

// IsURL reports whether text names an EventStoreDB, as opposed to a folder.
func IsURL(text string) bool {
	return strings.HasPrefix(text, "esdb://") || strings.HasPrefix(text, "esdb+discover://")
}

// Open connects, and fails if the server cannot be reached or refuses the login.
func Open(ctx context.Context, options Options) (*Log, error) {
	config, err := esdb.ParseConnectionString(options.URL)
	if err != nil {
		// The library's message may quote the password.
		return nil, errors.New("the EventStoreDB URL must be like esdb://user:password@host:2113?tls=true, with hosts separated by commas")
	}
	if config.DisableTLS && config.Username != "" {
		options.Logger.Warn().Msg("EventStoreDB's login is not sent, because its URL says tls=false")
	}
	config.Logger = esdb.NoopLogging()
	config.NodePreference = esdb.NodePreferenceLeader
	// A discovery cannot be interrupted, so it is kept short and made again.
	config.MaxDiscoverAttempts = 1

	l := &Log{
		catalog: options.Catalog, connector: connector{config: config}, prefix: options.Mesh + ".", retention: options.Retention,
		finder: finder{config: config, prefix: options.Mesh + "."},
	}
	if l.retained, err = lru.New[event.Stream, struct{}](retainedStreamsCached); err != nil {
		return nil, err
	}
	if err := l.check(ctx); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// check makes both connections.
func (l *Log) check(ctx context.Context) error {
	if _, _, err := l.Last(ctx, probedStream); err != nil {
		return err
	}
	_, err := l.Head(ctx)
	if status.Code(err) == codes.PermissionDenied {
		return fmt.Errorf("%w; the login must be able to read $all, as those in $admins can", err)
	}
	return err
}

// Close ends every call and the connection.
func (l *Log) Close() error {
	l.finder.close()
	l.connector.close()
	return nil
}

func positionOf(p esdb.Position) event.Position {
	return event.Position{Commit: p.Commit, Prepare: p.Prepare}
}

func recordOf(e *esdb.RecordedEvent) event.Record {
	return event.Record{
		Ref:      event.Ref{Stream: event.Stream(e.StreamID), Revision: int64(e.EventNumber)},
		Position: positionOf(e.Position),
		Bytes:    e.Data,
	}
}
