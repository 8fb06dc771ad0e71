package rest

import (
	"context"
	"fmt"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/parley/parley/domain/gateway"
	"github.com/parley/parley/domain/secret"
	gateways "github.com/parley/parley/handlers/gateway"
	"github.com/parley/parley/handlers/paging"
)

type serverTool struct {
	ByName
	Tool string `path:"tool"`
}

type serverQuery struct {
	ByName
	Recorded bool `query:"recorded" doc:"Gives the tools as they were last recorded, without asking the server."`
}

// ServerRoutes adds the routes of the gateway's servers, and of their secrets.
func (s *Server) ServerRoutes(service *gateways.Service) {
	route(s, operation("GET /v1/servers", "listServers", "List the MCP servers behind the gateway"),
		func(ctx context.Context, r request, p *Paged) (paging.Page[gateways.ServerSummary], error) {
			return service.List(ctx, r.by, p.paging())
		})
	jsonRoute(s, operation("PUT /v1/servers/{name}", "setServer", "Put an MCP server behind the gateway, and read its tools"),
		func(ctx context.Context, r request, p *ByName, setup gateway.ServerSetup) (gateways.Server, error) {
			return service.SetServer(ctx, r.by, p.Name, setup)
		})
	route(s, operation("GET /v1/servers/{name}", "getServer", "Show a server with its tools"),
		func(ctx context.Context, r request, p *serverQuery) (gateways.Server, error) {
			if p.Recorded {
				return service.RecordedServer(ctx, r.by, p.Name)
			}
			return service.Server(ctx, r.by, p.Name)
		})
	route(s, operation("DELETE /v1/servers/{name}", "removeServer", "Remove a server"),
		func(ctx context.Context, r request, p *ByName) (gateway.ServerRemoved, error) {
			return service.RemoveServer(ctx, r.by, p.Name)
		})
	jsonRoute(s, operation("POST /v1/servers/{name}/pin", "pinTools", "Accept tools as they are, and offer them to agents"),
		func(ctx context.Context, r request, p *ByName, pins gateway.Pins) (gateways.Server, error) {
			return service.Pin(ctx, r.by, p.Name, pins)
		})
	route(s, operation("DELETE /v1/servers/{name}/pin/{tool}", "unpinTool", "Withhold a tool"),
		func(ctx context.Context, r request, p *serverTool) (gateways.Server, error) {
			return service.Unpin(ctx, r.by, p.Name, p.Tool)
		})
	route(s, operation("POST /v1/servers/{name}/quarantine", "quarantineServer", "Withhold all of a server"),
		func(ctx context.Context, r request, p *ByName) (gateways.Server, error) {
			return service.Quarantine(ctx, r.by, p.Name, true)
		})
	route(s, operation("POST /v1/servers/{name}/restore", "restoreServer", "End a quarantine"),
		func(ctx context.Context, r request, p *ByName) (gateways.Server, error) {
			return service.Quarantine(ctx, r.by, p.Name, false)
		})
	s.useRoutes(service)
	s.loginRoutes(service)
	s.secretRoutes(service)
}

func (s *Server) useRoutes(service *gateways.Service) {
	route(s, operation("GET /v1/gateway/tools", "listGatewayTools", "List the pinned tools that the calling agent may use"),
		func(ctx context.Context, r request, p *Paged) (paging.Page[gateways.OfferedTool], error) {
			return service.Tools(ctx, r.by, p.paging())
		})
	jsonRoute(s, operation("POST /v1/gateway/calls", "useGatewayTool", "Use a tool of a server, from a function or a handler"),
		func(ctx context.Context, r request, p *Waiting, use gateways.ToolUse) (gateways.ToolAnswer, error) {
			wait, err := p.duration()
			if err != nil {
				return gateways.ToolAnswer{}, err
			}
			return service.Use(ctx, r.by, use, wait)
		})
}

func (s *Server) loginRoutes(service *gateways.Service) {
	jsonRoute(s, operation("POST /v1/servers/{name}/login", "loginToServer", "Begin signing in to a server with OAuth"),
		func(ctx context.Context, r request, p *ByName, login gateways.ServerLogin) (gateways.LoginLink, error) {
			return service.Login(ctx, r.by, p.Name, login)
		})
	s.openRoute(operation("GET "+gateways.CallbackPath, "finishLogin", "Take the browser back from an OAuth provider; its state stands in for a token"),
		&huma.Response{Description: "A line of text for the person."}, func(w http.ResponseWriter, r *http.Request) error {
			query := r.URL.Query()
			name, err := service.FinishLogin(r.Context(), gateways.Callback{
				State: query.Get("state"), Code: query.Get("code"), Issuer: query.Get("iss"), Error: query.Get("error"),
			})
			if err == nil {
				w.Header().Set("Content-Type", "text/plain; charset=utf-8")
				fmt.Fprintf(w, "Parley is signed in to %s. You can close this page.\n", name)
			}
			return err
		})
}

func (s *Server) secretRoutes(service *gateways.Service) {
	route(s, operation("GET /v1/secrets", "listSecrets", "List the names of the secrets"),
		func(ctx context.Context, r request, p *Paged) (paging.Page[gateways.StoredSecret], error) {
			return service.Secrets(ctx, r.by, p.paging())
		})
	jsonRoute(s, operation("PUT /v1/secrets/{name}", "setSecret", "Store a secret, which no route gives back"),
		func(ctx context.Context, r request, p *ByName, value secret.Value) (gateways.StoredSecret, error) {
			return service.SetSecret(ctx, r.by, p.Name, value)
		})
	route(s, operation("DELETE /v1/secrets/{name}", "removeSecret", "Remove a secret that no server or package needs"),
		func(ctx context.Context, r request, p *ByName) (secret.Removed, error) {
			return service.RemoveSecret(ctx, r.by, p.Name)
		})
}
