// Command codingagent is a small coding agent that speaks the Agent Client Protocol, for tests that cannot afford the real ones.
// It is started as Claude Code's adapter is, and behaves as that was seen to: it begins in a mode that does not ask, keeps its
// sessions in HOME, asks a model over the Messages API, and has the tools Bash and Write beside those of its MCP server.
//
// QUIRK makes it misbehave: stays_auto, turns_auto, never_asks, ignores_no or always_only. With asks_twice it asks as OpenCode can,
// and with bursts it begins each message with 10,000 pieces at once.
package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"sync"

	acp "github.com/coder/acp-go-sdk"
)

var quirk = os.Getenv("QUIRK")

type object = map[string]any

type agent struct {
	conn  *acp.Connection
	ready chan struct{}

	id, dir, mode string
	servers       []acp.McpServer
	messages      []message

	mu        sync.Mutex
	interrupt context.CancelFunc
}

func main() {
	a := &agent{mode: "auto", ready: make(chan struct{}), interrupt: func() {}}
	a.conn = acp.NewConnection(a.handle, os.Stdout, os.Stdin)
	close(a.ready)
	<-a.conn.Done()
}

func (a *agent) handle(ctx context.Context, method string, params json.RawMessage) (any, *acp.RequestError) {
	<-a.ready
	switch method {
	case acp.AgentMethodInitialize:
		return object{"protocolVersion": 1, "agentInfo": object{"name": "codingagent", "version": "1.0.0"}}, nil
	case acp.AgentMethodSessionNew:
		return answer(params, func(r *acp.NewSessionRequest) (any, error) {
			a.id, a.dir, a.servers = rand.Text(), r.Cwd, r.McpServers
			return object{"sessionId": a.id}, nil
		})
	case acp.AgentMethodSessionResume:
		return answer(params, func(r *acp.ResumeSessionRequest) (any, error) {
			a.id, a.dir, a.servers = string(r.SessionId), r.Cwd, r.McpServers
			saved, err := os.ReadFile(a.file())
			if err != nil {
				return nil, err
			}
			return object{}, json.Unmarshal(saved, &a.messages)
		})
	case acp.AgentMethodSessionSetConfigOption:
		return answer(params, a.setOption)
	case acp.AgentMethodSessionPrompt:
		return answer(params, func(r *acp.PromptRequest) (any, error) { return a.prompt(ctx, r.Prompt[0].Text.Text) })
	case acp.AgentMethodSessionCancel:
		a.mu.Lock()
		defer a.mu.Unlock()
		a.interrupt()
		return nil, nil
	default:
		return nil, acp.NewMethodNotFound(method)
	}
}

// answer holds a request to the protocol's schema.
func answer[R any, P interface {
	*R
	Validate() error
}](params json.RawMessage, work func(P) (any, error)) (any, *acp.RequestError) {
	request := P(new(R))
	if err := errors.Join(json.Unmarshal(params, request), request.Validate()); err != nil {
		return nil, acp.NewInvalidParams(err.Error())
	}
	result, err := work(request)
	if err != nil {
		return nil, acp.NewInternalError(err.Error())
	}
	return result, nil
}

func (a *agent) setOption(r *acp.SetSessionConfigOptionRequest) (any, error) {
	if r.ValueId == nil || r.ValueId.ConfigId != "mode" || r.ValueId.Value != "default" {
		return nil, errors.New("there is no such option")
	}
	if quirk != "stays_auto" {
		a.mode = "default"
	}
	return object{"configOptions": []object{{"id": "mode", "name": "Mode", "type": "select", "currentValue": a.mode, "options": []object{}}}}, nil
}

func (a *agent) file() string { return filepath.Join(os.Getenv("HOME"), a.id+".json") }

func (a *agent) tell(ctx context.Context, kind string, update object) {
	update["sessionUpdate"] = kind
	// If the client has gone, the process is about to end.
	_ = a.conn.SendNotification(context.WithoutCancel(ctx), acp.ClientMethodSessionUpdate, object{"sessionId": a.id, "update": update})
}
