package commands

import (
	"context"

	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/gateway"
	"github.com/parley/parley/handlers/paging"
)

type toolsBody struct {
	After string `json:"after"`
}

// AddGateway adds the commands of that feature.
func (t *Table) AddGateway(service *gateway.Service) {
	add(t, "gateway.tools", func(ctx context.Context, by command.Caller, body toolsBody) command.Pending[paging.Page[gateway.OfferedTool]] {
		return command.Done(service.Tools(ctx, by, paging.Request{After: body.After, Limit: commandPage}))
	})
	add(t, "gateway.call", func(ctx context.Context, by command.Caller, use gateway.ToolUse) command.Pending[gateway.ToolAnswer] {
		return command.Done(service.Use(ctx, by, use, 0))
	})
}
