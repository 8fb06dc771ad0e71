package harness

import (
	"context"
	"fmt"
	"slices"
	"time"

	acp "github.com/coder/acp-go-sdk"
)

// beginPatience is how long a request for permission waits for the update that it has overtaken.
const beginPatience = 30 * time.Second

type permissionRequest struct {
	ToolCall toolCall           `json:"toolCall"`
	Options  []permissionOption `json:"options"`
}

type permissionOption struct {
	ID   string `json:"optionId"`
	Kind string `json:"kind"`
}

// choose never picks an option that holds for later uses too. Where there is no other, the request is cancelled.
func (p permissionRequest) choose(kind string) acp.RequestPermissionOutcome {
	at := slices.IndexFunc(p.Options, func(o permissionOption) bool { return o.Kind == kind })
	if at < 0 {
		return acp.NewRequestPermissionOutcomeCancelled()
	}
	return acp.NewRequestPermissionOutcomeSelected(acp.PermissionOptionId(p.Options[at].ID))
}

// permit answers a request for permission, once policy and any person have.
func (c *conversation) permit(ctx context.Context, asked permissionRequest) acp.RequestPermissionOutcome {
	c.asking.Lock()
	defer c.asking.Unlock()
	if c.agent.complete != nil {
		c.awaitBegin(asked.ToolCall.ID)
	}
	tool, promptOver, isOpen := c.takeRequest(ctx, asked.ToolCall)
	if !isOpen {
		return asked.choose("reject_once")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-promptOver:
			cancel()
		case <-ctx.Done():
		}
	}()
	v, err := c.judge(ctx, tool, asked)

	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case err != nil && ctx.Err() == nil:
		c.fail(err)
		return acp.NewRequestPermissionOutcomeCancelled()
	case err != nil:
		return acp.NewRequestPermissionOutcomeCancelled()
	case v.refusal != "":
		c.sdk.send(event{Output: fmt.Sprintf("[refused] %s\n", tool.label())})
		c.refusals = append(c.refusals, refusalInWords(tool, v.refusal))
		c.interruptForRefusals(ctx)
		return asked.choose("reject_once")
	}
	c.running[tool.ID] = v.leave
	if _, stillOpen := c.tools[tool.ID]; !stillOpen || ctx.Err() != nil || isClosed(promptOver) {
		c.finish(ctx, tool.ID, notActed(c.agent.name+" no longer waited for the permission"))
		return acp.NewRequestPermissionOutcomeCancelled()
	}
	c.guard.done[v.identity]++
	c.guard.clock.setTools(len(c.running))
	return asked.choose("allow_once")
}

// awaitBegin returns once the tool is said to be in progress, or that is no longer to be expected.
func (c *conversation) awaitBegin(toolID string) {
	for giveUp := time.After(beginPatience); ; {
		c.mu.Lock()
		isOver, promptOver := c.session == nil || c.tools[toolID].begun != nil, c.promptOver
		c.mu.Unlock()
		if isOver {
			return
		}
		select {
		case <-c.toolChanged:
		case <-promptOver:
			return
		case <-giveUp:
			return
		}
	}
}

// takeRequest returns all that is known of the tool. A request is not open outside a prompt,
// or after a refusal that the model has yet to hear of, since it might then ask for something else.
func (c *conversation) takeRequest(ctx context.Context, asked toolCall) (tool toolCall, promptOver <-chan struct{}, isOpen bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.session == nil || isClosed(c.promptOver) {
		return tool, nil, false
	}
	tool = c.tools[asked.ID].updated(asked)
	tool.hasAsked = true
	c.tools[tool.ID] = tool
	if _, wasAllowed := c.running[tool.ID]; wasAllowed {
		c.finish(ctx, tool.ID, acted(statusAskedAgain, ""))
	}
	if len(c.refusals) > 0 {
		c.refusals = append(c.refusals, refusalInWords(tool, "It was not considered, because of the refusal before it."))
		c.interruptForRefusals(ctx)
		return tool, nil, false
	}
	c.endText()
	c.sdk.send(event{Output: fmt.Sprintf("[asking] %s\n", tool.label())})
	return tool, c.promptOver, true
}

func (c *conversation) judge(ctx context.Context, tool toolCall, asked permissionRequest) (verdict, error) {
	if asked.choose("allow_once").Selected == nil {
		return verdict{refusal: "It could only be allowed for good, and Parley allows one use at a time."}, nil
	}
	if c.agent.complete != nil {
		if tool.begun == nil {
			return verdict{refusal: "It did not say what it would be run on."}, nil
		}
		tool = c.agent.complete(tool, *tool.begun)
	}
	action, identity, err := tool.action(c.agent.name, c.Dir)
	if err != nil {
		return verdict{refusal: "Its input cannot be put to policy: " + err.Error()}, nil //nolint:nilerr // The model can ask in another way.
	}
	return c.guard.decide(ctx, deed{action, identity})
}
