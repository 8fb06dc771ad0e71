package node

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/rs/zerolog"

	"github.com/parley/parley/adapters/datadir"
	"github.com/parley/parley/adapters/erasable"
	"github.com/parley/parley/adapters/esdb"
	"github.com/parley/parley/adapters/pebble"
	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/projections/engine"
)

var hostAndPort = regexp.MustCompile(`^[^/\\]+:\d+(\?.*)?$`)

type closableLog interface {
	command.Store
	io.Closer
}

func openLog(ctx context.Context, c Config) (closableLog, error) {
	if c.EventStore != "" {
		return esdb.Open(ctx, esdb.Options{URL: c.EventStore, Mesh: c.Mesh, Catalog: Catalog(), Retention: c.HeartbeatRetention, Logger: c.Logger})
	}
	return pebble.Open(pebble.Options{Dir: c.Data.Log(), Mesh: c.Mesh, Catalog: Catalog(), Retention: c.HeartbeatRetention, Logger: c.Logger})
}

// nodeName is new for each process, and empty for one that has its log to itself.
func nodeName(c Config) string {
	if c.EventStore == "" {
		return ""
	}
	host, _ := os.Hostname() // It is only there for people.
	return host + "/" + strings.ToLower(rand.Text()[:8])
}

// WithLog opens the log at a place, which is a data folder or an esdb:// URL, while use runs.
func WithLog(ctx context.Context, place, mesh string, mustExist bool, use func(command.Store) error) (err error) {
	config := Config{Mesh: mesh, Logger: Warnings()}
	if err := checkMesh(mesh); err != nil {
		return err
	}
	if esdb.IsURL(place) {
		config.EventStore = place
	} else {
		config.Data = datadir.Dir(place)
		if strings.Contains(place, "://") || hostAndPort.MatchString(place) {
			return errors.New("a log is in a data folder or at an esdb:// URL")
		}
		if _, err := os.Stat(config.Data.Log()); mustExist && err != nil {
			return fmt.Errorf("%s is not a data folder: %w", place, err)
		}
		release, claimErr := config.Data.Claim()
		if claimErr != nil {
			return claimErr
		}
		defer func() { err = errors.Join(err, release()) }()
	}
	log, err := openLog(ctx, config)
	if err != nil {
		return err
	}
	head, err := log.Head(ctx)
	if err == nil && mustExist && head == (event.Position{}) {
		err = fmt.Errorf("the log to be read has no events of this mesh (%s); check --mesh, and give its URL for a log that is in EventStoreDB", mesh)
	}
	if err == nil {
		err = use(log)
	}
	return errors.Join(err, log.Close())
}

// RebuildViews replaces the views in a data folder that no server is using.
func RebuildViews(ctx context.Context, c Config, progress func(float64)) (events int64, err error) {
	rebuild := func(log command.Store) (err error) {
		if err := command.CheckFinished(ctx, log); err != nil {
			return err
		}
		views := Views(c.Data.Views(), c.Logger)
		if views.Keys, err = keysIfErasable(ctx, c, log); err != nil {
			return err
		}
		if err := os.RemoveAll(c.Data.Cache()); err != nil {
			return err
		}
		events, err = engine.Rebuild(ctx, log, views, progress)
		return err
	}
	if c.EventStore == "" {
		err = WithLog(ctx, string(c.Data), c.Mesh, true, rebuild)
		return events, err
	}
	release, err := c.Data.Claim()
	if err != nil {
		return 0, err
	}
	err = WithLog(ctx, c.EventStore, c.Mesh, true, rebuild)
	return events, errors.Join(err, release())
}

// keysIfErasable asks for the master key only if the log needs it.
func keysIfErasable(ctx context.Context, c Config, log command.Store) (engine.Keys, error) {
	isErasable, err := hasPayloadKeys(ctx, log, c.Mesh)
	if err != nil || !isErasable {
		return nil, err
	}
	masterKey, err := masterKeyFor(ctx, c, log)
	if err != nil {
		return nil, err
	}
	return erasable.OpenKeys(ctx, log, c.Mesh, masterKey, c.Logger)
}

func hasPayloadKeys(ctx context.Context, log command.Reader, mesh string) (bool, error) {
	_, found, err := log.Last(ctx, erasure.PoolStreams.Stream(mesh, erasure.LookupPool))
	return found, err
}

// Warnings is the logger of a command that does a server's work.
func Warnings() zerolog.Logger { return zerolog.New(os.Stderr).Level(zerolog.WarnLevel) }
