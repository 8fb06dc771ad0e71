package rest

import (
	"context"
	"io"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/parley/parley/adapters/edge"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/trigger"
	"github.com/parley/parley/handlers/paging"
	"github.com/parley/parley/handlers/triggers"
)

type hookDeliveryQuery struct {
	ByID
	Status trigger.DeliveryStatus `query:"status" enum:"pending,held,ignored,dispatched,failed"`
	Paged
}

type hookDeliveryPath struct {
	ByID
	DeliveryID string `path:"delivery_id"`
}

// TriggerRoutes adds the routes of triggers and their webhooks.
func (s *Server) TriggerRoutes(service *triggers.Service) {
	s.hookRoute(service)
	jsonRoute(s, created(operation("POST /v1/triggers", "createTrigger", "Make a trigger")),
		func(ctx context.Context, r request, _ *none, definition trigger.Definition) (triggers.Trigger, error) {
			return service.CreateTrigger(ctx, r.by, definition)
		})
	route(s, operation("GET /v1/triggers", "listTriggers", "List triggers"),
		func(ctx context.Context, r request, p *Paged) (paging.Page[triggers.Trigger], error) {
			return service.Triggers(ctx, r.by, p.paging())
		})
	route(s, operation("GET /v1/triggers/{id}", "getTrigger", "Read a trigger"),
		func(ctx context.Context, r request, p *ByID) (triggers.Trigger, error) {
			return service.Trigger(ctx, r.by, p.ID)
		})
	jsonRoute(s, operation("PATCH /v1/triggers/{id}", "changeTrigger", "Change the settings that are given"),
		func(ctx context.Context, r request, p *ByID, change trigger.Settings) (triggers.Trigger, error) {
			return service.ChangeTrigger(ctx, r.by, p.ID, change)
		})
	jsonRoute(s, operation("POST /v1/triggers/{id}/secret", "setTriggerSecret", "Give a trigger its secret, or rotate it"),
		func(ctx context.Context, r request, p *ByID, rotation trigger.Rotation) (triggers.Trigger, error) {
			return service.SetTriggerSecret(ctx, r.by, p.ID, rotation)
		})
	setStatus := func(status trigger.Status) func(context.Context, request, *ByID) (triggers.Trigger, error) {
		return func(ctx context.Context, r request, p *ByID) (triggers.Trigger, error) {
			return service.SetTriggerStatus(ctx, r.by, p.ID, status)
		}
	}
	route(s, operation("POST /v1/triggers/{id}/pause", "pauseTrigger", "Hold deliveries back"), setStatus(trigger.StatusPaused))
	route(s, operation("POST /v1/triggers/{id}/resume", "resumeTrigger", "Dispatch what was held back, and go on"), setStatus(trigger.StatusActive))
	route(s, operation("DELETE /v1/triggers/{id}", "removeTrigger", "Remove a trigger"), setStatus(trigger.StatusRemoved))
	jsonRoute(s, operation("POST /v1/triggers/{id}/test", "testTrigger", "Deliver a correctly signed sample"),
		func(ctx context.Context, r request, p *ByID, sample trigger.Sample) (triggers.HookAnswer, error) {
			return service.TestTrigger(ctx, r.by, p.ID, sample)
		})
	route(s, operation("GET /v1/triggers/{id}/refusals", "listTriggerRefusals", "List the latest requests that this node turned away"),
		func(ctx context.Context, r request, p *ByID) (paging.Page[triggers.HookRefusal], error) {
			return service.HookRefusals(ctx, r.by, p.ID)
		})
	route(s, operation("GET /v1/triggers/{id}/deliveries", "listTriggerDeliveries", "List deliveries, newest first"),
		func(ctx context.Context, r request, p *hookDeliveryQuery) (paging.Page[triggers.TriggerDelivery], error) {
			return service.HookDeliveries(ctx, r.by, p.ID, p.Status, p.paging())
		})
	route(s, operation("GET /v1/triggers/{id}/deliveries/{delivery_id}", "getTriggerDelivery", "Read a delivery and its payload"),
		func(ctx context.Context, r request, p *hookDeliveryPath) (triggers.HookDelivery, error) {
			return service.HookDelivery(ctx, r.by, p.ID, p.DeliveryID)
		})
	route(s, operation("POST /v1/triggers/{id}/deliveries/{delivery_id}/replay", "replayTriggerDelivery", "Dispatch a delivery again"),
		func(ctx context.Context, r request, p *hookDeliveryPath) (triggers.Replays, error) {
			return service.ReplayDelivery(ctx, r.by, p.ID, p.DeliveryID)
		})
	route(s, operation("POST /v1/triggers/{id}/replay", "replayFailedDeliveries", "Dispatch every failed delivery again"),
		func(ctx context.Context, r request, p *ByID) (triggers.Replays, error) {
			return service.ReplayFailed(ctx, r.by, p.ID)
		})
}

func (s *Server) hookRoute(service *triggers.Service) {
	stored := &huma.Response{Description: "It is stored. Slack gets plain text.", Content: content(applicationJSON, schemaOf[triggers.HookAnswer](s))}
	signedRoute(s, operation("POST /hooks/{id}", "receiveHook", "Take a provider's webhook; its signature stands in for a token"), "id", stored, service.NoteUnreadable,
		func(ctx context.Context, w http.ResponseWriter, id string, request trigger.Request) error {
			switch answer, err := s.receiveHook(ctx, service, id, request); {
			case err != nil:
				return err
			case answer.Text != nil:
				w.Header().Set("Content-Type", "text/plain; charset=utf-8")
				w.Header().Set("X-Content-Type-Options", "nosniff")
				_, _ = io.WriteString(w, *answer.Text) // It fails only when the provider has gone.
			default:
				writeJSON(w, http.StatusOK, applicationJSON, answer)
			}
			return nil
		})
}

func (s *Server) receiveHook(ctx context.Context, service *triggers.Service, id string, request trigger.Request) (triggers.HookAnswer, error) {
	actor := event.TriggerActor(id)
	if known, ok := s.limits.Peek(actor); ok {
		if err := known.CheckRate(); err != nil {
			return triggers.HookAnswer{}, err
		}
	}
	answer, err := service.ReceiveHook(ctx, id, request)
	if err == nil {
		s.limits.Of(actor).Charge(1 + len(request.Body)/edge.BytesPerRequest)
	}
	return answer, err
}

// signedRoute is not huma's, since a provider may add any query parameter and signs the raw bytes.
func signedRoute(
	s *Server, op huma.Operation, parameter string, success *huma.Response,
	noteUnreadable func(ctx context.Context, value string, cause error),
	handle func(ctx context.Context, w http.ResponseWriter, value string, request trigger.Request) error,
) {
	op.Parameters = []*huma.Param{{Name: parameter, In: "path", Required: true, Schema: &huma.Schema{Type: huma.TypeString}}}
	op.RequestBody = &huma.RequestBody{Content: content("*/*", &huma.Schema{})}
	s.openRoute(op, success, func(w http.ResponseWriter, r *http.Request) error {
		request, release, err := s.readHook(w, r)
		if err != nil {
			noteUnreadable(r.Context(), r.PathValue(parameter), err)
			return err
		}
		defer release()
		return handle(r.Context(), w, r.PathValue(parameter), request)
	})
}
