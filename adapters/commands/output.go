package commands

import (
	"context"

	"github.com/parley/parley/domain/output"
	"github.com/parley/parley/handlers/command"
	outputs "github.com/parley/parley/handlers/output"
)

type (
	emitBody struct {
		aboutCall
		output.Write
	}
	outputBody struct {
		aboutCall
		After string `json:"after"`
	}
)

// AddOutput adds the commands of that feature.
func (t *Table) AddOutput(service *outputs.Service) {
	add(t, "calls.emit", func(ctx context.Context, by command.Caller, e emitBody) command.Pending[output.Receipt] {
		return command.Done(service.Write(ctx, by, e.CallID, e.Write))
	})
	add(t, "calls.output", func(ctx context.Context, by command.Caller, o outputBody) command.Pending[outputs.Page] {
		after, err := output.ParseCursor("after", o.After)
		if err != nil {
			return command.Refused[outputs.Page](err)
		}
		return command.Done(service.Read(ctx, by, o.CallID, after, 0))
	})
}
