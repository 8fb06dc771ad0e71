package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/parley/parley/adapters/edge"
	"github.com/parley/parley/adapters/rest"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/gateway"
	gateways "github.com/parley/parley/handlers/gateway"
)

// actionWait leaves time to tell a client to ask again, within the minute after which many give up.
const actionWait = 45 * time.Second

// browsed has the methods that are passed on as they are, with the answer for a server that has no such things.
var browsed = map[string]string{
	gateway.ListResources: `{"resources":[]}`, gateway.ListResourceTemplates: `{"resourceTemplates":[]}`,
	gateway.ListPrompts: `{"prompts":[]}`, gateway.Complete: `{"completion":{"values":[]}}`,
}

// serveOne shows one server, with its own names.
func (e *endpoint) serveOne(w http.ResponseWriter, r rest.ForeignRequest, allowance *edge.Allowance) error {
	name := r.PathValue("name")
	if err := e.Gateway.Admit(r.Context(), r.By, name); err != nil {
		return err
	}
	s, err := e.newServer(r, allowance)
	if err != nil {
		return err
	}
	s.servers = []string{name}
	definition := e.Gateway.Pinned(name, r.Header.Get(gateway.NameHeader))
	mirrorsArguments := bytes.Contains(definition, []byte("x-mcp-header"))
	if call, isPlain := s.asPlainCall(); isPlain && !mirrorsArguments {
		s.deliver(w, func(w http.ResponseWriter) { s.servePlainCall(w, name, call) })
		return nil
	}
	// These do not depend on the server, so a client that connects while it is away has them later.
	s.declare(&mcp.ServerCapabilities{
		Tools: &mcp.ToolCapabilities{}, Resources: &mcp.ResourceCapabilities{}, Prompts: &mcp.PromptCapabilities{}, Completions: &mcp.CompletionCapabilities{},
	})
	if mirrorsArguments {
		s.checkHeadersOf(definition)
	}
	s.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			switch {
			case method == gateway.ListTools:
				return s.listOne(ctx, method, name)
			case method == gateway.CallTool, method == gateway.ReadResource, method == gateway.GetPrompt:
				return s.useFor(ctx, name, requestOf(method, request.GetParams()), request)
			case browsed[method] != "":
				return s.browse(ctx, name, method, request)
			default:
				return next(ctx, method, request)
			}
		}
	})
	s.deliver(w, s.serveBySDK)
	return nil
}

// checkHeadersOf has the SDK refuse a call whose headers disagree with the arguments that the tool mirrors in them.
func (s *toolServer) checkHeadersOf(definition codec.Raw) {
	// The SDK panics on an annotation that is not valid. Clients leave such a tool out, so there is nothing to check.
	defer func() { _ = recover() }()
	members := codec.ObjectOf(definition)
	s.AddTool(&mcp.Tool{Name: members.Text("name"), InputSchema: json.RawMessage(members.Get("inputSchema"))}, nil)
}

func (s *toolServer) listOne(ctx context.Context, method, name string) (mcp.Result, error) {
	var page struct {
		Tools []codec.Raw `json:"tools"`
	}
	for _, offer := range s.Gateway.Offers(ctx, name) {
		page.Tools = append(page.Tools, offer.Definition)
	}
	encoded, err := codec.Encode(page)
	return s.resultOf(method, encoded), err
}

// paramsOf leaves out _meta, of which a server gets only what Parley has chosen.
func paramsOf(params mcp.Params) codec.Object {
	encoded, _ := json.Marshal(params) // They were decoded from JSON.
	return codec.ObjectOf(encoded).Without("_meta")
}

func requestOf(method string, params mcp.Params) gateway.Request {
	if call, isTool := params.(*mcp.CallToolParamsRaw); isTool {
		r := gateway.Request{Method: method, Name: call.Name, Arguments: codec.Raw(call.Arguments)}
		if call.InputResponses != nil || call.RequestState != "" {
			r.Input = paramsOf(&mcp.CallToolParamsRaw{InputResponses: call.InputResponses, RequestState: call.RequestState}).Without("name")
		}
		return r
	}
	members := paramsOf(params)
	return gateway.Request{
		Method: method, Name: members.Text("name") + members.Text("uri"), Arguments: members.Get("arguments"), Input: members.Without("name", "uri", "arguments"),
	}
}

func (s *toolServer) browse(ctx context.Context, name, method string, request mcp.Request) (mcp.Result, error) {
	ctx, done := s.whileWanted(ctx)
	defer done()
	result, err := s.Gateway.Browse(ctx, s.by, name, gateways.Message{Method: method, Params: paramsOf(request.GetParams()).Encode()})
	if err != nil {
		return nil, s.protocolError(ctx, err)
	}
	if result == nil {
		result = codec.Raw(browsed[method])
	}
	return s.resultOf(method, result), nil
}

// useFor is use for a request that the SDK has read.
func (s *toolServer) useFor(ctx context.Context, server string, r gateway.Request, request mcp.Request) (mcp.Result, error) {
	result, err := s.use(ctx, gateways.Call{Server: server, Request: r, Client: s.clientOf(ctx, request)})
	if err != nil {
		return nil, err
	}
	return result, nil
}

// use takes a request through the gateway. For a tool, what Parley has to say is a result, since a model is shown no other error.
func (s *toolServer) use(ctx context.Context, call gateways.Call) (*rawResult, error) {
	ctx, done := s.whileWanted(ctx)
	defer done()
	call.Wait = s.wait
	answer, err := s.Gateway.Call(ctx, s.by, call)
	if _, answered := errors.AsType[*gateways.ServerError](err); answered || ctx.Err() != nil {
		return nil, s.protocolError(ctx, err)
	}
	if err != nil {
		answer = gateways.Answer{Words: s.explain(ctx, err)}
	}
	if answer.Delivered != nil {
		s.delivery.await(answer.Delivered)
	}
	if !s.isStateless() && gateway.WantsInput(answer.Result) {
		answer = gateways.Answer{Words: "input_required: The server needs input, which Parley passes on only to a client of MCP " + gateway.StatelessSince + "."}
	}
	switch {
	case answer.Result != nil:
		return s.resultOf(call.Method, answer.Result), nil
	case call.Method == gateway.CallTool:
		return s.resultOf(call.Method, gateway.Words(answer.Words, true)), nil
	default:
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: answer.Words}
	}
}

func (s *toolServer) protocolError(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if refusal, answered := errors.AsType[*gateways.ServerError](err); answered {
		return &jsonrpc.Error{Code: refusal.Code, Message: refusal.Message, Data: json.RawMessage(refusal.Data)}
	}
	return &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: s.explain(ctx, err)}
}

func (s *toolServer) clientOf(ctx context.Context, request mcp.Request) (client gateways.Client) {
	meta := request.GetParams().GetMeta()
	if declared, _ := meta[mcp.MetaKeyClientCapabilities].(map[string]any); len(declared) > 0 {
		encoded, _ := json.Marshal(declared) // It was decoded from JSON.
		client.Capabilities = inputsOf(encoded)
	}
	if token := meta["progressToken"]; token != nil {
		session, _ := request.GetSession().(*mcp.ServerSession)
		client.Progress = func(progress codec.Raw) {
			params := &mcp.ProgressNotificationParams{ProgressToken: token}
			if s.request.Context().Err() == nil && json.Unmarshal(progress, params) == nil {
				_ = session.NotifyProgress(ctx, params) // The result says whether the client is still there.
			}
		}
	}
	return client
}

// inputsOf keeps those of a client's capabilities that say what input it can give.
func inputsOf(capabilities codec.Raw) codec.Raw {
	inputs := slices.DeleteFunc(codec.ObjectOf(capabilities), func(m codec.Member) bool {
		return m.Name != "elicitation" && m.Name != "sampling" && m.Name != "roots"
	})
	if len(inputs) == 0 {
		return nil
	}
	return inputs.Encode()
}
