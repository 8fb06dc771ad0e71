package node

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/rs/zerolog"

	"github.com/parley/parley/adapters/edge"
	"github.com/parley/parley/adapters/grpc"
	"github.com/parley/parley/adapters/rest"
)

const shutdownGrace = 10 * time.Second

func (w *wiring) serveHTTP(ctx context.Context, p *port, listening func(url string)) (err error) {
	logger := w.config.Logger
	// abort ends whatever is still running when the grace period is over.
	requests, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	w.rest.ShareWith(grpc.New(w.sockets.Server))
	server := &http.Server{
		Handler:        w.rest,
		BaseContext:    func(net.Listener) context.Context { return requests },
		ErrorLog:       slog.NewLogLogger(zerolog.NewSlogHandler(logger), slog.LevelWarn),
		ReadTimeout:    rest.ReadTimeout,
		WriteTimeout:   edge.MaxWait + time.Minute,
		IdleTimeout:    2 * time.Minute,
		MaxHeaderBytes: 64 << 10,
		HTTP2:          grpc.HTTP2Config(),
	}
	logger.Debug().Strs("routes", w.rest.Routes()).Msg("serving")
	ended := p.lend(server)
	listening(p.url())

	select {
	case err = <-ended:
	case <-ctx.Done():
	}
	for _, drain := range w.drainers {
		drain()
	}
	close(w.draining)
	w.sockets.Drain()
	defer time.AfterFunc(shutdownGrace, abort).Stop()
	shutDown := make(chan error, 1)
	go func() { shutDown <- server.Shutdown(requests) }()
	if err == nil {
		<-ended //nolint:errcheck // It only says that the server was shut down.
	}
	switch {
	case w.db.Health() != nil:
		p.standIn("the views are damaged, and are being rebuilt")
	case !w.isErasable() && bool(w.directory.Last().Erasable):
		p.standIn(errNowErasable.Error() + ", and this node is starting again")
	default:
		logger.Info().Msg("shutting down")
		p.close()
	}
	if errors.Is(<-shutDown, context.Canceled) {
		logger.Warn().Msgf("cutting off the requests that are still open after %s", shutdownGrace)
		_ = server.Close() // Shutdown has given the listener back already.
	}
	w.sockets.Wait(requests)
	return err
}
