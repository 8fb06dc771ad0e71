package node

import (
	"github.com/parley/parley/adapters/claudecode"
	"github.com/parley/parley/adapters/upstream"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/gateway"
	"github.com/parley/parley/handlers/command"
	gateways "github.com/parley/parley/handlers/gateway"
	gatewayview "github.com/parley/parley/projections/gateway"
)

var gatewayFeature = feature{
	streams: []event.Category{gateway.ErrandStreams, gateway.GrantStreams, gateway.InspectionStreams},
	views:   gatewayview.Views,
	sql:     gatewayview.SQL,
	start: func(w *wiring) error {
		dialer := upstream.Dialer{
			Transport: w.poster.Transport(), Version: w.config.Version,
			// Any list of tools that is within its own limit must get through.
			MaxMessageBytes: max(w.config.MaxEventBytes, 2*gateway.MaxToolBytes),
		}
		w.gateway = &gateways.Service{
			Node: w.node, Directory: w.directory, MasterKey: w.masterKey, Actions: w.actions, Policy: w.policies, Trust: w.trust,
			Dialer: dialer, OAuth: dialer, Poster: w.poster, AllowExec: w.config.AllowExec, Observe: w.metrics.MeasureGateway(),
			Errands:     command.NewStreams[gateway.Errand](w.writer, gateway.ErrandStreams),
			Grants:      command.NewStreams[gateway.Grant](w.writer, gateway.GrantStreams),
			Inspections: w.stateless(gateway.InspectionStreams),
		}
		w.tasks = append(w.tasks, w.gateway.Run)
		w.watch("gateway_server_up", "server", "1 if this node could use the server when it last tried.", w.gateway.Reachable)
		w.watch("gateway_tools_changed", "server", "Tools that are withheld because they have changed.", w.gateway.ChangedTools)
		w.rest.ServerRoutes(w.gateway)
		w.commands.AddGateway(w.gateway)
		claudecode.Mount(w.rest, w.gateway)
		return nil
	},
}
