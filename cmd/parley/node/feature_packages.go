package node

import (
	"path/filepath"

	"github.com/parley/parley"
	"github.com/parley/parley/adapters/packagehost"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/packaging"
	"github.com/parley/parley/handlers/packages"
	packagesview "github.com/parley/parley/projections/packages"
	presenceview "github.com/parley/parley/projections/presence"
)

var packagesFeature = feature{
	streams: []event.Category{packaging.ProcessStreams, packaging.HostStreams},
	views:   packagesview.Views,
	sql:     packagesview.SQL,
	start: func(w *wiring) error {
		data, err := filepath.Abs(string(w.config.Data))
		if err != nil {
			return err
		}
		nodeID := "local"
		if w.config.EventStore != "" {
			if nodeID, err = w.config.Data.NodeID(); err != nil {
				return err
			}
		}
		service := &packages.Service{
			Node: w.node, Directory: w.directory, View: packagesview.Open(w.db), MasterKey: w.masterKey,
			Processes: w.stateless(packaging.ProcessStreams), Hosts: w.stateless(packaging.HostStreams),
			Heartbeats: presenceview.Open(w.db), Silence: w.config.Silence, AllowExec: w.config.AllowExec, NodeID: nodeID,
			URL: func() string { return w.localURL },
			Host: packagehost.New(packagehost.Options{
				// Each log has a folder, or a node that was given the wrong one would take all its packages for uninstalled.
				Dir: filepath.Join(data, "packages", w.directory.LogID()), Private: data, BuildTimeout: w.config.BuildTimeout,
				Catalogue: packagehost.Catalogue{Files: parley.Catalogue, BuiltIn: w.config.BuiltIn},
			}),
		}
		w.tasks = append(w.tasks, service.Run)
		w.drainers = append(w.drainers, service.Drain)
		w.watch("package_up", "package", "1 if a package that should run does.", service.Up)
		w.rest.PackageRoutes(service)
		return nil
	},
}
