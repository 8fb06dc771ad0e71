package harness

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/sdk/go/client"
)

// statusAskedAgain is the outcome of a permission after which the same tool asked for another, as OpenCode's do for a path outside their folder.
const statusAskedAgain = "asked_again"

// outcome is the result of an action. A command that fails has still run, so that is a result too.
type outcome struct {
	Status string `json:"status"`
	Output string `json:"output,omitzero"`
}

func ledToAnother(result []byte) bool {
	return gjson.GetBytes(result, "status").Str == statusAskedAgain
}

// verdict is the answer to a request for permission.
type verdict struct {
	// refusal is for the model. It is empty if the tool may run.
	refusal string
	// leave is zero for a tool that the catalogue says changes nothing.
	leave client.Leave
	// identity is the deed's, which counts as done only once the coding agent has been given the leave.
	identity string
}

// guard makes an action of each request for permission. It takes one at a time.
type guard struct {
	*call
	// done counts the deeds of each identity that this run has been through. An equal request gets
	// the once of the next, and so the nth in a resumed session meets the nth of the earlier run.
	done map[string]int
	// edits has the requests that a person approved in another form, by the hash of that form.
	edits map[string]deed
}

type deed struct {
	action   client.Action
	identity string
}

// decide returns an error only if the work cannot go on.
func (g *guard) decide(ctx context.Context, asked deed) (v verdict, err error) {
	hash, err := asked.action.Hash()
	if err != nil {
		return verdict{refusal: "Its input cannot be put to policy: " + err.Error()}, nil //nolint:nilerr // The model can ask in another way.
	}
	if original, wasEdited := g.edits[hash]; wasEdited {
		delete(g.edits, hash)
		asked = original
	}
	proposal := client.Proposal{Action: asked.action, CallID: g.id, Place: g.place}
	var key string
	err = g.untilDecided(ctx, func(ctx context.Context, _ bool) (decided bool, _ error) {
		for {
			if once := g.once(asked.identity, g.done[asked.identity]); once != proposal.Once {
				proposal.Once, key = once, rand.Text()
			}
			d, err := g.api.Authorize(client.WithKey(ctx, key), proposal)
			if err != nil {
				return false, err
			}
			if !ledToAnother(d.Result) {
				v, decided, err = g.follow(ctx, asked, hash, d)
				return decided, err
			}
			// An earlier run had this permission, which by itself did nothing.
			g.done[asked.identity]++
		}
	})
	if problem, ok := errors.AsType[*client.Problem](err); ok && isAboutTheRequest(problem) {
		return verdict{refusal: "Parley refused it: " + problem.Detail}, nil
	}
	return v, err
}

// isAboutTheRequest reports whether another request could fare better.
func isAboutTheRequest(problem *client.Problem) bool {
	return slices.Contains([]int{http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity}, problem.Status) ||
		slices.Contains([]string{"policy_denied", "approval_expired", "over_budget", "consent_exceeded", "not_found"}, problem.Code)
}

// follow acts on a decision. hash is that of what the coding agent is about to run.
func (g *guard) follow(ctx context.Context, asked deed, hash string, d client.Decision) (v verdict, decided bool, err error) {
	switch d.Status {
	case "waiting", "begun", "in_doubt":
		return v, false, nil
	case "succeeded":
		g.done[asked.identity]++
		return verdict{refusal: repeatInWords(d)}, true, nil
	case "denied":
		return verdict{refusal: "Policy denies it: " + d.Reason}, true, nil
	case "allowed", "failed":
	default:
		return verdict{refusal: strings.TrimSuffix(fmt.Sprintf("Its approval is %s: %s", d.Status, d.Detail), ": ")}, true, nil
	}
	permitted := d.ActionHash
	if d.Action != nil {
		permitted = d.CurrentHash
	}
	if permitted != hash {
		return g.refuseEdited(asked, d), true, nil
	}
	v.identity = asked.identity
	v.leave, err = g.begin(ctx, d, hash)
	if slices.Contains([]string{"in_doubt", "already_begun", "not_approved"}, client.Code(err)) {
		return v, false, nil
	}
	return v, err == nil, err
}

// refuseEdited is for an action that may run only in another form, since the protocol lets a client say no more than yes or no.
func (g *guard) refuseEdited(asked deed, d client.Decision) verdict {
	if d.Action == nil || d.Redact != nil && len(d.Redact.Model) > 0 {
		return verdict{refusal: "It is not allowed in this form."}
	}
	g.edits[d.CurrentHash] = asked
	return verdict{refusal: "It is allowed only in this changed form, which you may ask for instead: " + string(d.Action.Parameters)}
}

func (g *guard) begin(ctx context.Context, d client.Decision, hash string) (client.Leave, error) {
	if !d.MutatesState && d.Approval.ID != "" {
		return client.Leave{}, g.api.Consume(ctx, d.Approval.ID, hash)
	}
	if !d.MutatesState {
		return client.Leave{}, nil
	}
	return g.api.Begin(ctx, d.ActionID, client.Start{ActionHash: hash, CallID: g.id, Attempt: g.place.Attempt})
}

func (c *call) report(ctx context.Context, leave client.Leave, ended client.Outcome) error {
	if leave.Try == 0 {
		return nil
	}
	ctx, cancel := c.recording(ctx)
	defer cancel()
	ended.Try = leave.Try
	_, err := c.api.ReportOutcome(ctx, leave.ActionID, ended)
	return err
}

func acted(status, output string) client.Outcome {
	result, _ := codec.Encode(outcome{status, output}) // Both are valid UTF-8.
	return client.Outcome{Result: result}
}

func notActed(why string) client.Outcome {
	return client.Outcome{Error: &client.Failure{Message: why}, Acted: new(false)}
}
