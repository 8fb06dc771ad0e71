package rest

import (
	"context"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/parley/parley/adapters/evidence"
	"github.com/parley/parley/domain/audit"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/credential"
	"github.com/parley/parley/domain/erasure"
	auditing "github.com/parley/parley/handlers/audit"
)

type (
	exportQuery struct {
		Size int64 `query:"size" minimum:"1" doc:"That of a checkpoint. By default, all that there are."`
	}
	inclusionQuery struct {
		Event string `query:"event" required:"true" doc:"Its cursor."`
		Size  int64  `query:"size" minimum:"1" doc:"By default the last checkpoint's."`
	}
	consistencyQuery struct {
		From int64 `query:"from" required:"true" minimum:"1"`
		To   int64 `query:"to" minimum:"1" doc:"By default the last checkpoint's size."`
	}
	packQuery struct {
		From       time.Time `query:"from"`
		To         time.Time `query:"to"`
		Agent      string    `query:"agent"`
		Call       string    `query:"call" doc:"Any call of the tree."`
		Tool       string    `query:"tool" doc:"Only its actions, with their decisions and approvals."`
		NoPayloads bool      `query:"no_payloads"`
	}
	whyQuery struct {
		ID string `query:"id" required:"true" doc:"An event's id or cursor, or the id of a call, decision, approval or delivery."`
	}
	didPath struct {
		DID string `path:"did"`
	}
	publicReply[R any] struct{ Body R }
)

// AuditRoutes adds the routes of the audit.
func (s *Server) AuditRoutes(service *auditing.Service) {
	s.credentialRoutes(service)
	huma.Register(s.api, operation("GET /v1/audit/key", "getAuditKey", "Read the mesh's public key"),
		func(context.Context, *none) (*publicReply[auditing.PublicKey], error) {
			key, err := service.PublicKey()
			return &publicReply[auditing.PublicKey]{key}, err
		})
	route(s, operation("GET /v1/audit/checkpoint", "getCheckpoint", "Read the last checkpoint"),
		func(ctx context.Context, _ request, _ *none) (audit.Checkpoint, error) {
			return service.Checkpoint(ctx)
		})
	route(s, operation("POST /v1/audit/checkpoint", "signCheckpoint", "Get a checkpoint of the log as it is now"),
		func(ctx context.Context, r request, _ *none) (audit.Checkpoint, error) {
			return service.SignCheckpoint(ctx, r.by)
		})
	route(s, operation("GET /v1/audit/inclusion", "proveInclusion", "Prove that an event is in the tree"),
		func(ctx context.Context, r request, p *inclusionQuery) (audit.Inclusion, error) {
			return service.ProveInclusion(ctx, r.by, p.Event, p.Size)
		})
	route(s, operation("GET /v1/audit/consistency", "proveConsistency", "Prove that one tree is the beginning of another"),
		func(ctx context.Context, _ request, p *consistencyQuery) (audit.Consistency, error) {
			return service.ProveConsistency(ctx, p.From, p.To)
		})
	route(s, operation("GET /v1/audit/why", "why", "Trace what led to an event"),
		func(ctx context.Context, r request, p *whyQuery) (auditing.Chain, error) {
			return service.Why(ctx, r.by, p.ID)
		})

	file := &huma.Schema{Type: huma.TypeString, Format: "binary"}
	downloadRoute(s, operation("GET /v1/audit/events", "exportEvents", "Download the lasting events, one on each line"), "application/jsonl", file,
		func(ctx context.Context, r request, p *exportQuery, d *download) error {
			return service.Export(ctx, r.by, p.Size, func(stored []byte) error {
				_, _ = d.Write(stored) // The next write reports the same error.
				return d.WriteByte('\n')
			})
		})
	downloadRoute(s, operation("GET /v1/audit/payload-keys", "exportPayloadKeys", "Download the keys of their payloads, one on each line"), "application/jsonl", file,
		func(ctx context.Context, r request, p *exportQuery, d *download) error {
			return service.ExportKeys(ctx, r.by, p.Size, func(key erasure.ExportedKey) error { return codec.WriteLine(d, key) })
		})
	downloadRoute(s, operation("GET /v1/audit/pack", "makePack", "Download an evidence pack"), "application/zip", file,
		func(ctx context.Context, r request, p *packQuery, d *download) error {
			gathered, err := service.GatherEvidence(ctx, r.by, auditing.Scope{
				From: p.From.UTC(), To: p.To.UTC(), Agent: p.Agent, Call: p.Call, Tool: p.Tool, NoPayloads: p.NoPayloads,
			})
			if err != nil {
				return err
			}
			return evidence.WritePack(ctx, d, gathered)
		})
}

func (s *Server) credentialRoutes(service *auditing.Service) {
	huma.Register(s.api, operation("GET /v1/dids/{did}", "resolveDID", "Resolve a did:key"),
		func(ctx context.Context, p *didPath) (*publicReply[credential.DIDDocument], error) {
			document, err := credential.DID(p.DID).Resolve()
			if err != nil {
				return nil, s.reporter.Problem(ctx, err)
			}
			return &publicReply[credential.DIDDocument]{document}, nil
		})
	route(s, operation("GET /v1/agents/{id}/did", "getAgentDID", "Read an agent's DID document"),
		func(ctx context.Context, _ request, p *ByID) (credential.DIDDocument, error) {
			return service.AgentDID(ctx, p.ID)
		})
	route(s, operation("GET /v1/credentials/{id}", "getCredential", "Get the Verifiable Credential of a delivery or a finished call"),
		func(ctx context.Context, r request, p *ByID) (credential.Secured, error) {
			return service.Credential(ctx, r.by, p.ID)
		})
}
