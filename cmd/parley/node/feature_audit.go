package node

import (
	"github.com/parley/parley/domain/audit"
	"github.com/parley/parley/domain/event"
	auditing "github.com/parley/parley/handlers/audit"
	"github.com/parley/parley/handlers/command"
	auditview "github.com/parley/parley/projections/audit"
)

var auditFeature = feature{
	streams: []event.Category{audit.Streams},
	views:   auditview.Views,
	start: func(w *wiring) error {
		service, err := auditing.New(auditing.Dependencies{
			Node: w.node, Directory: w.directory, Tree: auditview.Open(w.db), EvidenceView: auditview.OpenEvidence(w.db),
			Repeats: w.repeats, MasterKey: w.masterKey, Interval: w.config.CheckpointInterval, Stint: w.scrubStint,
			Calls: w.trees, Deliveries: w.triggers, Approvals: w.actions, Receipts: w.receipts, Trust: w.trust, Keys: w.payloadKeys,
			Checkpoints: command.NewStreams[audit.Checkpoint](w.writer, audit.Streams),
		})
		if err != nil {
			return err
		}
		w.reactors.Add(service.Reactors()...)
		w.tasks = append(w.tasks, service.Scrub)
		w.rest.AuditRoutes(service)
		w.metrics.WatchContradiction(service.Contradiction)
		// A node that signs nothing must stay in the load balancer, or nobody could look into why.
		w.degraders = append(w.degraders, func() map[string]error { return map[string]error{"audit": service.Contradiction()} })
		return nil
	},
}
