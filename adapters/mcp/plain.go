package mcp

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/gateway"
	gateways "github.com/parley/parley/handlers/gateway"
)

// plainCall is a tools/call with nothing but a name and arguments, as nearly all are. The SDK's server would
// parse one five times over, and cost a third of the call. It still gets every other request, and every faulty one.
type plainCall struct {
	Version string    `json:"jsonrpc"`
	ID      codec.Raw `json:"id"`
	Method  string    `json:"method"`
	Params  struct {
		Name      string    `json:"name"`
		Arguments codec.Raw `json:"arguments"`
		Meta      struct {
			Revision     string              `json:"io.modelcontextprotocol/protocolVersion"`
			Capabilities codec.Raw           `json:"io.modelcontextprotocol/clientCapabilities"`
			Client       *mcp.Implementation `json:"io.modelcontextprotocol/clientInfo"`
		} `json:"_meta"`
	} `json:"params"`
}

func (s *toolServer) asPlainCall() (call plainCall, isPlain bool) {
	header, meta := s.request.Header, &call.Params.Meta
	isOnly := func(name, value string) bool { return len(header[name]) == 1 && header[name][0] == value }
	if s.request.Method != http.MethodPost || !isOnly("Content-Type", "application/json") || !isOnly("Accept", "application/json, text/event-stream") ||
		codec.Decode(s.request.Data, &call) != nil || call.Version != "2.0" || call.Method != gateway.CallTool || call.ID.Kind() != '0' && call.ID.Kind() != '"' {
		return call, false
	}
	if isOnly(gateway.ProtocolHeader, gateway.LastWithHandshake) {
		return call, meta.Revision == ""
	}
	return call, isOnly(gateway.ProtocolHeader, gateway.StatelessSince) && meta.Revision == gateway.StatelessSince && meta.Capabilities.Kind() == '{' &&
		isOnly(gateway.MethodHeader, call.Method) && isOnly(gateway.NameHeader, call.Params.Name)
}

func (s *toolServer) servePlainCall(w http.ResponseWriter, server string, call plainCall) {
	request := gateway.Request{Method: call.Method, Name: call.Params.Name, Arguments: call.Params.Arguments}
	result, err := s.use(s.request.Context(), gateways.Call{Server: server, Request: request, Client: gateways.Client{Capabilities: inputsOf(call.Params.Meta.Capabilities)}})
	reply, status := codec.Object{{Name: "jsonrpc", Value: codec.Quote(call.Version)}, {Name: "id", Value: call.ID}}, http.StatusOK
	if err == nil {
		if s.isStateless() {
			result.Meta = mcp.Meta{mcp.MetaKeyServerInfo: s.implementation()}
		}
		encoded, _ := result.MarshalJSON() // An Implementation always encodes.
		reply = reply.With("result", encoded)
	} else {
		refusal, isProtocol := errors.AsType[*jsonrpc.Error](err)
		if !isProtocol {
			refusal = &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: err.Error()}
		}
		encoded, _ := json.Marshal(refusal) // Its data is valid.
		reply, status = reply.With("error", encoded), s.statusOf(refusal)
	}
	w.Header().Set("Content-Type", "application/json")
	if status != http.StatusOK {
		w.WriteHeader(status)
	}
	_, _ = w.Write(reply.Encode()) // The delivery knows if it fails.
}

// statusOf is what the stateless revision asks for.
func (s *toolServer) statusOf(refusal *jsonrpc.Error) int {
	switch code := refusal.Code; {
	case s.isStateless() && code == jsonrpc.CodeMethodNotFound:
		return http.StatusNotFound
	case s.isStateless() && (code == jsonrpc.CodeInvalidParams || code == mcp.CodeMissingRequiredClientCapabilities):
		return http.StatusBadRequest
	default:
		return http.StatusOK
	}
}
