package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"net/http"
	"os"
	"os/exec"
	"strings"

	acp "github.com/coder/acp-go-sdk"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// use runs a tool, tells the client of it, and returns what the model is told.
func (a *agent) use(ctx context.Context, use block) string {
	var input struct {
		Command, Content string
		Path             string `json:"file_path"`
	}
	if err := json.Unmarshal(use.Input, &input); err != nil {
		return err.Error()
	}
	call := object{"toolCallId": use.ID, "kind": "other", "title": use.Name, "status": "pending", "rawInput": use.Input}
	run := func() (string, error) { return a.useMCP(ctx, use) }
	switch use.Name {
	case "Bash":
		call["kind"], call["title"] = "execute", input.Command
		run = func() (string, error) {
			cmd := exec.CommandContext(context.WithoutCancel(ctx), "sh", "-c", input.Command)
			cmd.Dir = a.dir
			output, err := cmd.CombinedOutput()
			return string(output), err
		}
	case "Write":
		call["kind"], call["locations"] = "edit", []object{{"path": input.Path}}
		call["content"] = []object{{"type": "diff", "path": input.Path, "newText": input.Content}}
		run = func() (string, error) { return "written", os.WriteFile(input.Path, []byte(input.Content), 0o644) }
	}
	a.tell(ctx, "tool_call", call)
	mayEnter := quirk != "asks_twice" || a.isAllowed(ctx, use.ID, "other")
	if !mayEnter || call["kind"] != "other" && !a.isAllowed(ctx, use.ID, call["kind"]) {
		run = func() (string, error) { return "", errors.New("User refused permission to run tool") } //nolint:staticcheck // Claude Code's words.
	}
	status := "completed"
	output, err := run()
	if err != nil {
		status, output = "failed", output+err.Error()
	}
	content := []object{{"type": "content", "content": object{"type": "text", "text": output}}}
	a.tell(ctx, "tool_call_update", object{"toolCallId": use.ID, "status": status, "content": content})
	return output
}

// isAllowed offers the lasting answers first, and ends the process if it gets one.
func (a *agent) isAllowed(ctx context.Context, toolCallID string, toolKind any) bool {
	if a.mode != "default" || quirk == "never_asks" {
		return true
	}
	var options []object
	for _, kind := range []string{"allow_always", "reject_always", "allow_once", "reject_once"} {
		if quirk != "always_only" || kind != "allow_once" {
			options = append(options, object{"optionId": "id-" + kind, "name": kind, "kind": kind})
		}
	}
	request := object{"sessionId": a.id, "toolCall": object{"toolCallId": toolCallID, "kind": toolKind}, "options": options}
	answer, err := acp.SendRequest[acp.RequestPermissionResponse](a.conn, ctx, acp.ClientMethodSessionRequestPermission, request)
	if err != nil || answer.Outcome.Selected == nil || quirk == "ignores_no" {
		return quirk == "ignores_no"
	}
	chosen := string(answer.Outcome.Selected.OptionId)
	if strings.HasSuffix(chosen, "always") {
		log.Fatal("the client answered ", chosen)
	}
	return chosen == "id-allow_once"
}

type withHeaders []acp.HttpHeader

func (headers withHeaders) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	for _, header := range headers {
		r.Header.Set(header.Name, header.Value)
	}
	return http.DefaultTransport.RoundTrip(r)
}

func (a *agent) useMCP(ctx context.Context, use block) (string, error) {
	if len(a.servers) == 0 {
		return "", errors.New("there is no tool " + use.Name)
	}
	server := a.servers[0].Http
	transport := &mcp.StreamableClientTransport{Endpoint: server.Url, HTTPClient: &http.Client{Transport: withHeaders(server.Headers)}}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "codingagent"}, nil).Connect(ctx, transport, nil)
	if err != nil {
		return "", err
	}
	defer session.Close() //nolint:errcheck // It has done its work.
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: strings.TrimPrefix(use.Name, "mcp__"+server.Name+"__"), Arguments: use.Input})
	if err != nil {
		return "", err
	}
	return result.Content[0].(*mcp.TextContent).Text, nil
}
