package node

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/rs/zerolog"

	"github.com/parley/parley/adapters/datadir"
)

// OpenAPI describes every route. It gets them from a node that it puts together in a temporary folder, and never runs.
func OpenAPI(ctx context.Context) (_ *huma.OpenAPI, err error) {
	dir, err := os.MkdirTemp("", "parley")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	config := Config{Data: datadir.Dir(dir), Mesh: "parley", MaxEventBytes: minEventBytes, Logger: zerolog.Nop()}
	log, err := openLog(ctx, config)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, log.Close()) }()
	key, err := masterKeyFor(ctx, config, log)
	if err != nil {
		return nil, err
	}
	w, err := wire(ctx, parts{config: config, stored: log, viewsPath: config.Data.Views(), cacheDir: config.Data.Cache(), masterKey: key, clock: time.Now})
	if err != nil {
		return nil, err
	}
	w.writer.Close()
	return w.rest.OpenAPI(), w.closeProjections()
}
