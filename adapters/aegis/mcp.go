package aegis

import (
	"cmp"
	"net/http"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/gateway"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/redact"
	"github.com/parley/parley/domain/trust"
	gateways "github.com/parley/parley/handlers/gateway"
	"github.com/parley/parley/handlers/paging"
)

const serversPath = "/v1/mcp/servers"

var toolStatuses = map[gateway.Status]string{gateway.StatusNew: "pending", gateway.StatusChanged: "pending", gateway.StatusPinned: "approved"}

// manifestEntry is a tool as AegisAgent describes it.
type manifestEntry struct {
	Key         string    `json:"tool_key"`
	Name        string    `json:"name"`
	Description string    `json:"description"`
	InputSchema codec.Raw `json:"input_schema"`
	claims
}

// claims are kept in the definition's annotations, so that a change to them withholds the tool too.
type claims struct {
	Risk             guard.Risk `json:"risk,omitzero"`
	MutatesState     *bool      `json:"mutates_state,omitzero"`
	ApprovalRequired bool       `json:"approval_required,omitzero"`
}

func (m manifestEntry) definition() (codec.Raw, error) {
	if m.InputSchema.Kind() != '{' {
		m.InputSchema = codec.Raw("{}")
	}
	schema := codec.ObjectOf(m.InputSchema).WithDefault("type", `"object"`).Encode()
	return codec.Encode(object{"name": m.Key, "title": m.Name, "description": m.Description, "inputSchema": schema, "annotations": m.claims})
}

func (e translator) mcpRoutes() {
	e.server.Foreign("POST "+prefix+serversPath, e.registerServer, failure)
	list(e, serversPath, func(r request, want paging.Request) (paging.Page[gateways.ServerSummary], error) {
		return e.Gateway.List(r.Context(), r.By, want)
	}, func(s gateways.ServerSummary) any { return serverRow(s) })
	e.route(http.MethodPost, serversPath+"/{key}/tools", e.discover)
	e.route(http.MethodPost, serversPath+"/{key}/tools/{tool}/approve", e.approveTool)
	e.route(http.MethodPost, serversPath+"/{key}/tools/{tool}/disable", func(r request) (any, error) {
		_, err := e.Gateway.Unpin(r.Context(), r.By, r.PathValue("key"), r.PathValue("tool"))
		return toolReply(r, "disabled"), err
	})
	e.route(http.MethodPost, serversPath+"/{key}/quarantine", func(r request) (any, error) {
		server, err := e.Gateway.ReportHarm(r.Context(), r.By, r.PathValue("key"))
		return sanctionReply(server, "mcp_server_quarantined"), err
	})
	e.route(http.MethodPost, serversPath+"/{key}/restore", func(r request) (any, error) {
		server, err := e.Gateway.Quarantine(r.Context(), r.By, r.PathValue("key"), false)
		return sanctionReply(server.ServerSummary, "mcp_server_restored"), err
	})
	e.route(http.MethodPost, serversPath+"/{key}/inspect", e.inspect)
}

func serverRow(s gateways.ServerSummary) object {
	status := "active"
	if s.Quarantined {
		status = "quarantined"
	}
	return object{"server_id": s.Name, "server_key": s.Name, "name": s.Name, "endpoint": s.URL, "trust_level": s.Trust, "status": status}
}

func sanctionReply(s gateways.ServerSummary, action string) object {
	return object{"status": serverRow(s)["status"], "action": action, "reason_recorded": false, "server_key": s.Name}
}

func toolReply(r request, status string) object {
	return object{"status": "success", "server_key": r.PathValue("key"), "tool_key": r.PathValue("tool"), "tool_status": status}
}

func (e translator) registerServer(r request) (int, any, error) {
	body, err := bodyOf[struct {
		Key      string      `json:"server_key"`
		Endpoint string      `json:"endpoint"`
		Trust    trust.Level `json:"trust_level"`
	}](r)
	if err != nil {
		return 0, nil, err
	}
	server, err := e.Gateway.Announce(r.Context(), r.By, body.Key, body.Endpoint, known(body.Trust))
	return http.StatusCreated, serverRow(server), err
}

func (e translator) discover(r request) (any, error) {
	body, err := bodyOf[struct {
		Tools []manifestEntry `json:"tools"`
	}](r)
	if err != nil {
		return nil, err
	}
	definitions := make([]codec.Raw, len(body.Tools))
	for i, entry := range body.Tools {
		if definitions[i], err = entry.definition(); err != nil {
			return nil, err
		}
	}
	server, err := e.Gateway.ReportTools(r.Context(), r.By, r.PathValue("key"), definitions)
	rows := []object{}
	for _, tool := range server.Tools {
		if !tool.Gone {
			rows = append(rows, object{"tool_key": tool.Name, "status": toolStatuses[tool.Status]})
		}
	}
	return object{"status": "success", "server_key": server.Name, "tools_registered": len(rows), "tools": rows}, err
}

// approveTool accepts what the manifest says of the tool. That of a server which Parley reaches itself has no such say.
func (e translator) approveTool(r request) (any, error) {
	server, err := e.Gateway.RecordedServer(r.Context(), r.By, r.PathValue("key"))
	if err != nil {
		return nil, err
	}
	pin := gateway.Pin{Name: r.PathValue("tool")}
	for _, tool := range server.Tools {
		if tool.Name != pin.Name || !server.Reported {
			continue
		}
		// The digest in the pin is this route's and not the caller's, so it is no proof that they have read the definition.
		if err := tool.CheckShown(server.Name, r.By.Actor); err != nil {
			return nil, err
		}
		pin = pinOf(tool)
	}
	_, err = e.Gateway.Pin(r.Context(), r.By, server.Name, gateway.Pins{Tools: []gateway.Pin{pin}})
	return toolReply(r, "approved"), err
}

// pinOf lets a manifest take back only a need for approval that an earlier manifest asked for.
func pinOf(tool gateways.ServerTool) gateway.Pin {
	claimed := claimsOf(tool.Definition)
	pin := gateway.Pin{Name: tool.Name, Risk: claimed.Risk, MutatesState: claimed.MutatesState, Digest: tool.Digest}
	switch {
	case tool.AtLeast == guard.Deny:
	case claimed.ApprovalRequired:
		pin.AtLeast = guard.RequireApproval
	case claimsOf(tool.Accepted).ApprovalRequired:
		pin.AtLeast = guard.Allow
	}
	return pin
}

func claimsOf(definition codec.Raw) (claimed claims) {
	_ = codec.DecodeKnown(codec.ObjectOf(definition).Get("annotations"), &claimed) // A definition without them claims nothing.
	return claimed
}

func (e translator) inspect(r request) (any, error) {
	body, err := bodyOf[struct {
		AgentID string `json:"agent_id"`
		Tool    string `json:"tool_key"`
		Text    string `json:"response_text"`
	}](r)
	if err != nil {
		return nil, err
	}
	own, _ := r.By.Actor.Agent()
	findings, err := e.Gateway.Inspect(r.Context(), r.By, gateway.Flagged{Server: r.PathValue("key"), Tool: body.Tool, AgentID: cmp.Or(body.AgentID, own)}, body.Text)
	return object{"inspected": true, "flagged": len(findings) > 0, "findings": append([]redact.Finding{}, findings...)}, err
}
