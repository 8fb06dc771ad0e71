// Package node puts the features and the adapters together, and runs them as a server.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/parley/parley/adapters/otlp"
	"github.com/parley/parley/adapters/profiling"
	"github.com/parley/parley/adapters/rabbitmq"
	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
	"github.com/parley/parley/projections/engine"
)

// minSoundTime is how long rebuilt views must last. Damage that comes again sooner is the disk's, and ends the server.
const minSoundTime = 10 * time.Second

// Run serves until ctx ends. It calls listening with the node's URL once requests are accepted.
func Run(ctx context.Context, config Config, listening func(url string)) (err error) {
	if err := config.check(); err != nil {
		return err
	}
	release, err := config.Data.Claim()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, release()) }()

	// It comes first, so that a slow start can be profiled too.
	if config.Pprof != "" {
		profiles, listenErr := profiling.Listen(ctx, config.Pprof, config.Logger)
		if listenErr != nil {
			return listenErr
		}
		defer func() { err = errors.Join(err, profiles.Close()) }()
	}

	// Open cursors hold places in the views, which mean nothing in new ones. So damage starts the whole node again, on the same port.
	var lastDamage time.Time
	var (
		p        port
		announce sync.Once
	)
	defer p.close()
	for {
		err := serve(ctx, config, &p, func(url string) { announce.Do(func() { listening(url) }) })
		if errors.Is(err, errNowErasable) {
			if ctx.Err() != nil {
				return nil
			}
			config.Logger.Info().Msg("payloads are encrypted from now on, so that they can be erased")
			continue
		}
		if !errors.Is(err, engine.ErrDamaged) || ctx.Err() != nil || time.Since(lastDamage) < minSoundTime {
			return err
		}
		lastDamage = time.Now()
		config.Logger.Warn().Err(err).Msg("rebuilding the views from the log")
	}
}

// serve runs a node until ctx ends or a part gives up, and then shuts down in the reverse order of starting.
func serve(ctx context.Context, config Config, p *port, listening func(url string)) (err error) {
	also := func(closer func() error) { err = errors.Join(err, closer()) }
	log, err := openLog(ctx, config)
	if err != nil {
		return err
	}
	defer also(log.Close)
	if err := command.CheckFinished(ctx, log); err != nil {
		return err
	}

	given := parts{config: config, stored: log, viewsPath: config.Data.Views(), cacheDir: config.Data.Cache(), clock: time.Now}
	given.masterKey, err = masterKeyFor(ctx, config, log)
	if err != nil {
		return err
	}
	if otlp.Configured() {
		spans, err := otlp.New(ctx, config.Logger)
		if err != nil {
			return fmt.Errorf("set up OTLP: %w", err)
		}
		defer spans.Close()
		given.span = spans.Export
	}
	var broker *rabbitmq.Broker
	if config.AMQP != "" {
		broker, err = rabbitmq.New(rabbitmq.Options{
			URL: config.AMQP, ManagementURL: config.AMQPManagement, PublicURL: config.AMQPPublic, Mesh: config.Mesh, Logger: config.Logger,
		})
		if err != nil {
			return err
		}
		given.broker = broker
	}
	w, err := wire(ctx, given)
	if err != nil {
		return err
	}
	defer also(w.closeProjections)

	serving, giveUp := context.WithCancel(ctx)
	defer giveUp()
	defer also(background(ctx, giveUp, w.runProjections))
	defer w.writer.Close()
	if err := w.purgeBeforeServing(serving); err != nil {
		return fmt.Errorf("purge what was erased: %w", err)
	}
	// The port is opened before anything runs, since answers over AMQP name the node's URL too.
	if err := p.open(ctx, config); err != nil {
		return err
	}
	w.node.PublicURL = strings.TrimRight(cmp.Or(config.PublicURL, p.publicURL()), "/")
	w.localURL = p.localURL(w.node.PublicURL)
	if err := w.saveAdminToken(ctx); err != nil {
		return err
	}
	if broker != nil {
		// One attempt comes first, so that a healthy node never begins by refusing AMQP agents.
		attempted := make(chan struct{})
		defer also(background(ctx, giveUp, func(ctx context.Context) error {
			broker.Run(ctx, w.amqpServices(), func() { close(attempted) })
			return nil
		}))
		<-attempted
	}
	for _, task := range append(w.tasks, w.reactors.Run) {
		defer also(background(ctx, giveUp, task))
	}
	return w.serveHTTP(serving, p, listening)
}

// background runs work until stop is called, even if ctx ends first, so that
// requests in progress keep what they depend on. If work fails, it calls failed.
func background(ctx context.Context, failed func(), work func(context.Context) error) (stop func() error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var (
		running sync.WaitGroup
		err     error
	)
	running.Go(func() {
		if err = work(ctx); err != nil {
			failed()
		}
	})
	return func() error {
		cancel()
		running.Wait()
		return err
	}
}

func (w *wiring) amqpServices() rabbitmq.Services {
	return rabbitmq.Services{
		Directory: w.directory, Messages: w.messages, Relay: w.relay, Commands: w.commands, Limits: w.limits, Readiness: w.readiness,
	}
}

// masterKeyFor returns a key that opens all that the log holds, or says why the node was given none.
func masterKeyFor(ctx context.Context, config Config, log command.Log) (access.MasterKey, error) {
	key, err := givenMasterKey(ctx, config, log)
	if err != nil {
		return key, err
	}
	_, err = directory.FollowRotations(ctx, log, config.Mesh, key)
	return key, err
}

func givenMasterKey(ctx context.Context, config Config, log command.Log) (access.MasterKey, error) {
	if config.MasterKey != "" {
		key, err := access.ParseMasterKey(config.MasterKey)
		if err != nil {
			return key, fmt.Errorf("PARLEY_KEY: %w", err)
		}
		return key, nil
	}
	head, err := log.Head(ctx)
	if err != nil {
		return access.MasterKey{}, err
	}
	return config.Data.MasterKey(head == event.Position{})
}

func (w *wiring) saveAdminToken(ctx context.Context) error {
	const guessable = 16
	if given := w.config.AdminToken; given != "" {
		if len(given) < guessable {
			w.config.Logger.Warn().Msgf("PARLEY_ADMIN_TOKEN is short enough to guess; use at least %d random characters", guessable)
		}
		return nil
	}
	token, err := w.keys.BootstrapToken(ctx)
	if err != nil {
		return err
	}
	if token, err = w.rotation.RenewAdminToken(ctx, token); err != nil {
		return err
	}
	return w.config.Data.SaveAdminToken(token)
}
