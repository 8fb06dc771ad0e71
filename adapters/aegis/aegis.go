// Package aegis lets AegisAgent's SDK and commands talk to Parley. It only
// translates; the services in handlers decide, roles included.
package aegis

import (
	"bytes"
	"cmp"
	"net/http"
	"strconv"
	"strings"

	"github.com/parley/parley/adapters/edge"
	"github.com/parley/parley/adapters/rest"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers/actions"
	"github.com/parley/parley/handlers/agents"
	"github.com/parley/parley/handlers/gateway"
	"github.com/parley/parley/handlers/history"
	"github.com/parley/parley/handlers/incidents"
	"github.com/parley/parley/handlers/paging"
	"github.com/parley/parley/handlers/policies"
	"github.com/parley/parley/handlers/receipts"
)

const (
	prefix       = "/aegis"
	defaultLimit = 50
	maxLimit     = 200
	maxOffset    = 100_000
)

type (
	request = rest.ForeignRequest
	// object is a reply in AegisAgent's shape.
	object = map[string]any
)

// Services are the features that AegisAgent's API covers.
type Services struct {
	Agents    *agents.Service
	Actions   *actions.Service
	Policies  *policies.Service
	Receipts  *receipts.Service
	Incidents *incidents.Service
	History   *history.Service
	Gateway   *gateway.Service
	Readiness rest.Checks
}

type translator struct {
	server *rest.Server
	Services
}

// Mount adds the routes under /aegis.
func Mount(server *rest.Server, services Services, version string) {
	e := translator{server, services}
	server.ForeignPublic("GET "+prefix+"/health", func(r *http.Request) (int, any) {
		for _, trouble := range services.Readiness(r.Context()) {
			if trouble != nil {
				return http.StatusServiceUnavailable, object{"status": "unavailable", "version": version}
			}
		}
		return http.StatusOK, object{"status": "ok", "version": version}
	})
	e.mcpRoutes()
	e.agentRoutes()
	e.guardRoutes()
	e.approvalRoutes()
	e.auditRoutes()
	e.socRoutes()
}

func failure(p *edge.Problem) (int, any) {
	return p.Status, object{
		"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": p.Status, "message": p.Detail,
		"reason": strings.ReplaceAll(http.StatusText(p.Status), " ", ""), "details": object{"reason": p.Code},
	}
}

// route adds one that answers 200.
func (e translator) route(method, path string, handle func(request) (any, error)) {
	e.server.Foreign(method+" "+prefix+path, func(r request) (int, any, error) {
		body, err := handle(r)
		return http.StatusOK, body, err
	}, failure)
}

// bodyOf reads a body that may be empty, and may have members that mean nothing here.
func bodyOf[B any](r request) (body B, err error) {
	if len(bytes.TrimSpace(r.Data)) > 0 {
		err = codec.DecodeKnown(r.Data, &body)
	}
	return body, err
}

// list adds a route that gives a bare array, by limit and offset.
func list[T any](e translator, path string, fetch func(request, paging.Request) (paging.Page[T], error), translate func(T) any) {
	e.route(http.MethodGet, path, func(r request) (any, error) {
		limit, err := number(r, "limit", defaultLimit)
		if err != nil {
			return nil, err
		}
		offset, err := number(r, "offset", 0)
		if err != nil {
			return nil, err
		}
		limit = min(max(limit, 1), maxLimit)
		rows := []any{}
		for paging := (paging.Request{}); ; {
			paging.Limit = min(offset+limit-len(rows), 1000)
			page, err := fetch(r, paging)
			if err != nil {
				return nil, err
			}
			skipped := min(offset, len(page.Items))
			for _, item := range page.Items[skipped:] {
				rows = append(rows, translate(item))
			}
			offset -= skipped
			paging.After = page.Next
			if page.Next == "" || len(rows) == limit {
				return rows, nil
			}
		}
	})
}

func number(r request, name string, fallback int) (int, error) {
	value, err := strconv.Atoi(cmp.Or(r.URL.Query().Get(name), strconv.Itoa(fallback)))
	if err != nil || value < 0 || name == "offset" && value > maxOffset {
		return 0, fault.InvalidField.At(name, "must be a whole number from 0 to %d", maxOffset)
	}
	return value, nil
}

// orNull is null for a zero value, as AegisAgent has it.
func orNull[T comparable](value T) any {
	if value == *new(T) {
		return nil
	}
	return value
}
