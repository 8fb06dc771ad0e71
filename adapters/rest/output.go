package rest

import (
	"context"

	"github.com/parley/parley/adapters/edge"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/output"
	outputs "github.com/parley/parley/handlers/output"
)

const lastEventHeader = "Last-Event-ID"

type outputQuery struct {
	ByID
	Waiting
	After       string `query:"after" doc:"The cursor of the last item that you have."`
	LastEventID string `header:"Last-Event-ID" doc:"The same, as an EventSource sends it. It overrides after."`
}

// outputCursor prefers the header, since an EventSource that comes back still has the URL that it began with.
func outputCursor(after, lastEventID string) (output.Cursor, error) {
	if lastEventID != "" {
		return output.ParseCursor(lastEventHeader, lastEventID)
	}
	return output.ParseCursor("after", after)
}

// OutputRoutes adds the routes of streamed output.
func (s *Server) OutputRoutes(service *outputs.Service) {
	jsonRoute(s, operation("POST /v1/calls/{id}/output", "writeOutput", "Add text to the output of an attempt"),
		func(ctx context.Context, r request, p *ByID, write output.Write) (output.Receipt, error) {
			return service.Write(ctx, r.by, p.ID, write)
		})
	followable(s, operation("GET /v1/calls/{id}/output", "readOutput", "Read a call's output, wait for more, or follow it with Accept: text/event-stream"),
		func(ctx context.Context, r request, p *outputQuery) (outputs.Page, error) {
			wait, err := p.duration()
			if err != nil {
				return outputs.Page{}, err
			}
			after, err := outputCursor(p.After, p.LastEventID)
			if err != nil {
				return outputs.Page{}, err
			}
			return service.Read(ctx, r.by, p.ID, after, wait)
		},
		func(ctx context.Context, r request, p *outputQuery) (feed, error) {
			after, err := outputCursor(p.After, p.LastEventID)
			if err != nil {
				return feed{}, err
			}
			follower, err := service.Follow(ctx, r.by, p.ID, after)
			if err != nil {
				return feed{}, err
			}
			return outputFeed(ctx, follower), nil
		})
	jsonRoute(s, created(operation("POST /v1/calls/{id}/output/tokens", "createOutputToken", "Make a token that opens this call's output and nothing else")),
		func(ctx context.Context, r request, p *ByID, wanted outputs.TokenRequest) (outputs.Token, error) {
			return service.NewToken(ctx, r.by, p.ID, wanted)
		})
	s.outputTokenRoutes(service)
}

func outputFeed(ctx context.Context, follower *outputs.Follower) feed {
	return feed{start: follower.Cursor().String(), over: follower.Ended(), retry: outputRetry, next: func() ([]serverEvent, bool, error) {
		items, err := follower.Next(ctx, edge.KeepAliveInterval)
		if err != nil {
			return nil, false, err
		}
		events := make([]serverEvent, len(items))
		for i, item := range items {
			events[i].id = item.Cursor
			if events[i].data, err = codec.Encode(item); err != nil {
				return nil, false, err
			}
		}
		return events, !follower.Ended(), nil
	}}
}
