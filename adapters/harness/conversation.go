package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	acp "github.com/coder/acp-go-sdk"

	"github.com/parley/parley/sdk/go/client"
)

const (
	// maxAnswerBytes leaves room in a step for the escapes of JSON.
	maxAnswerBytes = 256 << 10
	maxOpenTools   = 1000
)

// conversation follows what a coding agent says, and answers its requests for permission.
type conversation struct {
	request
	agent codingAgent
	guard *guard
	sdk   *events
	// fail ends the whole run.
	fail context.CancelCauseFunc
	// asking lets one request for permission go on at a time.
	asking sync.Mutex
	// reports are the outcomes on their way to Parley.
	reports sync.WaitGroup
	// toolChanged wakes the request for permission that is going on.
	toolChanged chan struct{}

	mu sync.Mutex
	// session is set from the first prompt on, and is nil again once the agent is being stopped.
	session *session
	// promptOver closes when the current prompt has ended.
	promptOver <-chan struct{}
	tools      map[string]toolCall
	// running has the tools that were allowed and have not ended.
	running map[string]client.Leave
	// refusals are what the model must be told. Only a prompt can do that, so the current one is interrupted.
	refusals []string
	// text is the last message, which is the answer if no other follows.
	text      strings.Builder
	messageID string
}

func newConversation(asked request, agent codingAgent, c *call, sdk *events, fail context.CancelCauseFunc) *conversation {
	return &conversation{
		request: asked, agent: agent, sdk: sdk, fail: fail,
		guard:       &guard{call: c, done: map[string]int{}, edits: map[string]deed{}},
		toolChanged: make(chan struct{}, 1), tools: map[string]toolCall{}, running: map[string]client.Leave{},
	}
}

// reply is how a prompt has ended.
type reply struct {
	stop     acp.StopReason
	text     string
	refusals []string
}

func (c *conversation) prompt(ctx context.Context, s *session, text string) (reply, error) {
	promptCtx, end := context.WithCancel(ctx)
	c.mu.Lock()
	c.session, c.promptOver, c.refusals = s, promptCtx.Done(), nil
	c.endText()
	c.mu.Unlock()

	stop, err := s.prompt(ctx, text)
	end()
	// A request that the agent has given up on must be over before the next prompt.
	c.asking.Lock()
	defer c.asking.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	return reply{stop, c.text.String(), c.refusals}, err
}

// close stops listening, since an agent that is being stopped calls a tool failed that may have done anything.
// With inDoubt, it says so of each that is running. Without, the end of the attempt does.
func (c *conversation) close(ctx context.Context, inDoubt bool) {
	c.asking.Lock()
	defer c.asking.Unlock()
	c.mu.Lock()
	c.session = nil
	for id := range c.running {
		if inDoubt {
			c.finish(ctx, id, client.Outcome{Error: &client.Failure{Message: c.agent.name + " was stopped before it said how this ended"}})
		}
	}
	c.mu.Unlock()
	c.reports.Wait()
}

// handle is the client's side of the protocol. It offers no files and no terminals, so the agent uses its own.
func (c *conversation) handle(ctx context.Context, method string, params json.RawMessage) (any, *acp.RequestError) {
	if method != acp.ClientMethodSessionRequestPermission {
		return nil, acp.NewMethodNotFound(method)
	}
	var asked permissionRequest
	if err := json.Unmarshal(params, &asked); err != nil {
		return nil, acp.NewInvalidParams(err.Error())
	}
	return acp.RequestPermissionResponse{Outcome: c.permit(client.ForCall(ctx, c.CallID), asked)}, nil
}

func (c *conversation) update(ctx context.Context, encoded []byte) {
	var update struct {
		SessionUpdate, MessageID, CurrentModeID string
		ConfigOptions                           []configOption
	}
	if json.Unmarshal(encoded, &update) != nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.session == nil {
		return
	}
	switch update.SessionUpdate {
	case "agent_message_chunk":
		var chunk content
		if json.Unmarshal(encoded, &chunk) == nil {
			c.addText(update.MessageID, chunk.Content.Text)
		}
	case "tool_call", "tool_call_update":
		var tool toolCall
		if json.Unmarshal(encoded, &tool) == nil {
			c.updateTool(ctx, tool, update.SessionUpdate == "tool_call")
		}
	case "current_mode_update", "config_option_update":
		if mode := update.CurrentModeID + modeIn(update.ConfigOptions); mode != "" && mode != c.agent.askingMode {
			c.fail(c.agent.checkMode(mode))
		}
	}
}

func (c *conversation) addText(messageID, text string) {
	if messageID != c.messageID {
		c.messageID = messageID
		c.endText()
	}
	if c.text.Len()+len(text) > maxAnswerBytes {
		c.fail(failure(codeAnswer, "a message of %s is over %d bytes", c.agent.name, maxAnswerBytes))
		return
	}
	if text != "" {
		c.text.WriteString(text)
		c.sdk.send(event{Output: text})
	}
}

func (c *conversation) endText() {
	if said := c.text.String(); said != "" && !strings.HasSuffix(said, "\n") {
		c.sdk.send(event{Output: "\n"})
	}
	c.text.Reset()
}

func (c *conversation) updateTool(ctx context.Context, update toolCall, isNew bool) {
	known, isKnown := c.tools[update.ID]
	if !isKnown && !isNew {
		return
	}
	if isNew {
		c.endText()
	}
	tool := known.updated(update)
	if !tool.ended() {
		c.tools[tool.ID] = tool
		select {
		case c.toolChanged <- struct{}{}:
		default:
		}
		if len(c.tools) > maxOpenTools {
			c.fail(failure(codeLimit, "%s has over %d tools under way", c.agent.name, maxOpenTools))
		}
		return
	}
	delete(c.tools, tool.ID)
	c.sdk.send(event{Output: fmt.Sprintf("[%s] %s\n", tool.Status, tool.label())})
	if _, wasAllowed := c.running[tool.ID]; wasAllowed {
		c.finish(ctx, tool.ID, acted(tool.Status, update.output()))
		c.interruptForRefusals(ctx)
	} else if tool.Status == "completed" && tool.needsPermission() {
		c.fail(failure(codeUnsafe, "%s did this without permission: %s", c.agent.name, tool.label()))
	}
}

// finish reports in the background, since the agent's messages would wait meanwhile.
func (c *conversation) finish(ctx context.Context, toolID string, ended client.Outcome) {
	leave := c.running[toolID]
	delete(c.running, toolID)
	c.guard.clock.setTools(len(c.running))
	c.reports.Go(func() {
		if err := c.guard.report(ctx, leave, ended); err != nil {
			c.fail(err)
		}
	})
}

// interruptForRefusals waits for the tools that are running, whose outcomes would otherwise be lost.
func (c *conversation) interruptForRefusals(ctx context.Context) {
	if len(c.refusals) > 0 && len(c.running) == 0 && !isClosed(c.promptOver) {
		c.session.interrupt(ctx)
	}
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}
