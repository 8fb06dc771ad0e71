package node

import (
	"context"
	"errors"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/rotation"
)

var rotationFeature = feature{
	streams: []event.Category{access.RotationStreams, access.RollCallStreams},
	start: func(w *wiring) error {
		w.rotation = &rotation.Service{
			Node: w.node, Directory: w.directory, MasterKey: w.masterKey, Reseal: w.reseal, SaveAdminToken: w.saveAdminToken,
			Rotations: command.NewStreams[access.Rotations](w.writer, access.RotationStreams),
			RollCalls: command.NewStreams[access.Roll](w.writer, access.RollCallStreams),
		}
		if w.config.MasterKey == "" {
			w.rotation.KeyFile = w.config.Data
		}
		w.reactors.Add(w.rotation.Reactors()...)
		w.tasks = append(w.tasks, w.rotation.Run)
		w.rest.RotationRoutes(w.rotation)
		return nil
	},
}

// reseal runs every feature's resealer, so that one that fails holds up no other.
func (w *wiring) reseal(ctx context.Context) (err error) {
	for _, resealer := range w.resealers {
		err = errors.Join(err, resealer(ctx))
	}
	return err
}
