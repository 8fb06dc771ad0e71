package harness

import (
	"fmt"
	"strings"

	"github.com/parley/parley/sdk/go/client"
)

const (
	// maxRecalled is how many of its earlier actions a resumed agent is reminded of. None of the others is repeated either.
	maxRecalled      = 50
	maxRecalledBytes = 2000
)

// taskPrompt does not begin with the task, which the agents would take for a command of their own if it began with a slash.
func taskPrompt(r request) string {
	prompt := "Your task is below. Nobody can answer questions while you work.\n\n" + r.Task
	if r.Schema != nil {
		prompt += "\n\nWhen you are done, your last message must be only a JSON value that fits this JSON Schema:\n" + string(r.Schema)
	}
	return prompt
}

// resumePrompt has the task again, since the session may have been lost, or cut off before the task was saved.
func resumePrompt(r request, earlier []client.ActionState) string {
	var lines []string
	for _, a := range earlier {
		if ledToAnother(a.Result) {
			continue
		}
		var status string
		switch a.Status {
		case "succeeded":
			status = "Done, so do not repeat it." + resultInWords(a.Result)
		case "allowed", "waiting", "failed":
			status = "Not done. Ask for exactly this again if it is still needed."
		default:
			status = strings.TrimSuffix("Not done, and not allowed: "+a.Status+": "+a.Reason, ": ")
		}
		lines = append(lines, fmt.Sprintf("- %s %s %s\n  %s", a.Action.Tool, a.Action.Action, shortened(string(a.Action.Parameters), maxRecalledBytes), status))
	}
	prompt := taskPrompt(r) + "\n\nYou were interrupted while you worked on this task. Go on from where you were."
	if len(lines) > 0 {
		prompt += " This is the record of what you had asked for. Where your own memory differs, the record is right.\n"
	}
	return prompt + strings.Join(lines[max(0, len(lines)-maxRecalled):], "\n")
}

func resultInWords(result []byte) string {
	if len(result) == 0 || string(result) == "null" {
		return ""
	}
	return " Its result was: " + shortened(string(result), maxRecalledBytes)
}

// repeatInWords leaves a way to go on, since tests that ran before an edit must be run again after it.
func repeatInWords(d client.Decision) string {
	what := "this"
	if d.Differs {
		what = "what looks like this, with other details,"
	}
	return "You had done " + what + " before you were interrupted, so it was not done again." + resultInWords(d.Result) +
		"\n  Ask again only if it must be done a second time."
}

func refusalInWords(tool toolCall, why string) string {
	return fmt.Sprintf("- %s\n  %s", tool.label(), why)
}

func refusalPrompt(refusals []string) string {
	return "This was not run:\n" + strings.Join(refusals, "\n") + "\n\nDo not try to get around a refusal. Go on with the task as far as you can."
}

func correctionPrompt(mismatch error) string {
	return fmt.Sprintf("Your last message is not an answer: %v. Reply with only a JSON value that fits the schema.", mismatch)
}
