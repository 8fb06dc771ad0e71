// Package slack asks for approvals in Slack, and takes the answers.
package slack

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/canon"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/incident"
	"github.com/parley/parley/handlers/outbound"
)

const (
	// sectionRunes stays inside Slack's 3000 characters, even if each takes two UTF-16 units.
	sectionRunes = 1500
	// Slack does not say how long a whole message may be, and has refused one of 11,341 characters.
	maxSections = 5

	approveButton = "approve"
	rejectButton  = "reject"
)

type message struct {
	// Text is read as markup, so it holds nothing that an agent chose freely.
	Text            string  `json:"text"`
	Blocks          []block `json:"blocks,omitzero"`
	ResponseType    string  `json:"response_type,omitzero"`
	ReplaceOriginal *bool   `json:"replace_original,omitzero"`
}

type block struct {
	Type     string   `json:"type"`
	Text     text     `json:"text,omitzero"`
	Elements []button `json:"elements,omitzero"`
}

type text struct {
	Type string `json:"type"`
	Text string `json:"text"`
	// Slack takes Emoji only on plain text.
	Emoji *bool `json:"emoji,omitzero"`
}

type button struct {
	Type     string `json:"type"`
	Text     text   `json:"text"`
	ActionID string `json:"action_id"`
	Style    string `json:"style"`
	Value    string `json:"value"`
}

func plain(words string) text { return text{Type: "plain_text", Text: words, Emoji: new(false)} }

func section(words string) block { return block{Type: "section", Text: plain(words)} }

// Render makes the message for an event that needs a person. It is an outbound.Renderer.
func Render(e event.Event, _ string, _ time.Time) (outbound.Rendering, error) {
	switch fact := e.Fact.(type) {
	case action.InDoubt:
		return renderNotice("An action is in doubt", "An action of the agent "+fact.AgentID+" may or may not have happened.", "parley actions show "+fact.ActionID)
	case call.Diverged:
		return renderNotice("A call has diverged", "A rerun of "+fact.Target+" asks for something else than an earlier run did.", "parley calls resolve "+fact.CallID)
	case call.Failed:
		return renderNotice("A call has failed", fmt.Sprintf("A call of %s has failed, on attempt %d.", fact.Target, fact.Attempt), "parley calls show "+fact.CallID)
	case call.TimedOut:
		return renderNotice("A call has timed out", "A call of "+fact.Target+" has passed its deadline.", "parley calls show "+fact.CallID)
	case incident.Alert:
		if fact.AboutServer() {
			return renderNotice("A server needs a look", "A server behind the gateway has raised the alert "+string(fact.Rule)+".", "parley alerts")
		}
		return renderNotice("Mail was parked", "Mail for the agent "+fact.AgentID+" is parked as a dead letter.", "parley dead-letters --agent "+fact.AgentID)
	default:
		return renderApproval(e)
	}
}

// renderNotice has no buttons, since the person has to look at the provider's records before they answer.
func renderNotice(title, words, command string) (outbound.Rendering, error) {
	body, err := codec.Encode(message{Text: title, Blocks: []block{section(words + "\nOpen the console, or see: " + command)}})
	return outbound.Rendering{Body: body}, err
}

func renderApproval(e event.Event) (outbound.Rendering, error) {
	asked := approval.Approval{}.Evolve(e)
	m, whole, err := describe(asked)
	if err != nil {
		return outbound.Rendering{}, err
	}
	value := asked.ID + ":" + asked.ActionHash
	buttons := []button{{"button", plain("Approve"), approveButton, "primary", value}, {"button", plain("Reject"), rejectButton, "danger", value}}
	if !whole {
		// Nobody should approve what they have seen only part of.
		buttons = buttons[1:]
		m.Blocks = append(m.Blocks, section("This is too long to show whole, so it cannot be approved here. See: parley approvals show "+asked.ID))
	}
	m.Blocks = append(m.Blocks, block{Type: "actions", Elements: buttons})
	body, err := codec.Encode(m)
	return outbound.Rendering{Body: body}, err
}

func describe(a approval.Approval) (m message, whole bool, err error) {
	m.Text = "An agent asks for approval"
	facts := []string{"The agent " + a.AgentID + " asks for approval."}
	if a.Action != nil {
		facts = append(facts, "Why: "+markup.Replace(a.Reason), fmt.Sprint("Changes something: ", a.Mutates),
			"Risk: "+string(a.Risk), "Trust: "+string(a.Trust), "Hash: "+a.ActionHash)
	} else if a.Reason != "" {
		facts = append(facts, markup.Replace(a.Reason))
	}
	facts = append(facts, "Expires: "+a.ExpiresAt.Format("2006-01-02 15:04 MST"))
	m.Blocks = []block{section(strings.Join(facts, "\n"))}

	shown, err := agentsWords(a)
	if err != nil {
		return message{}, false, err
	}
	for part := range slices.Chunk([]rune(shown), sectionRunes) {
		if len(m.Blocks) > maxSections {
			return m, false, nil
		}
		m.Blocks = append(m.Blocks, section(string(part)))
	}
	return m, true, nil
}

var markup = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// agentsWords is canonical JSON with Slack's three special characters and all invisible ones escaped.
// So it has no line break to fake a fact with, and for an action it means just what was hashed.
func agentsWords(a approval.Approval) (string, error) {
	var words any = a.Action
	if a.Action == nil {
		words = approval.Question{Question: a.Question, Details: a.Details}
	}
	form, err := canon.Of(words)
	return codec.Visible(form, "&<>"), err
}
