package receipt

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
)

// chain has every member filled, with text that encoders disagree on.
func chain(t testing.TB, length int) (lines []string) {
	const text = "<&>/\"\\\b\x01\x7f\u2028\U0001f600"
	r := Receipt{
		Action: text, ActionHash: "h", AgentID: "a", ApprovalID: "p", Approver: "key:k", Cause: event.Ref{Stream: "m.decision-1"}, ClaimedHash: "c",
		ApproverIssuer: text, ApproverSubject: text,
		Decision: "allow", EventID: "e", PolicyVersion: 1, Resource: text, Trust: "unknown", Tool: text, Time: time.Unix(1, 1000).UTC(),
	}
	facts, err := Head{}.Extend(slices.Repeat([]Receipt{r}, length))
	require.NoError(t, err)
	for _, fact := range facts {
		line, err := codec.Encode(fact)
		require.NoError(t, err)
		lines = append(lines, string(line))
	}
	return lines
}

func TestAChainVerifiesHoweverItIsSaved(t *testing.T) {
	lines := chain(t, 3)
	array := "[" + strings.Join(lines, ",\n") + "]"
	for _, file := range []string{
		array, strings.Join(lines, "\n"), "\ufeff" + strings.Join(lines, "\r\n\r\n") + "\r\n", `{"receipts":` + array + `}`,
		`{"items":[` + lines[0] + `],"next":"1"}` + "\n" + `{"items":[` + lines[1] + "," + lines[2] + `]}`,
	} {
		head, err := VerifyFile(strings.NewReader(file), "")
		require.NoError(t, err, file)
		assert.EqualValues(t, 3, head.Count)
	}
}

func TestTheFirstBadReceiptIsNamed(t *testing.T) {
	c := chain(t, 3)
	for want, lines := range map[string][]string{
		`receipt 2 (event_id "e") was altered`:      {c[0], strings.Replace(c[1], "allow", "deny", 1), c[2]},
		`receipt 3 (event_id "e") was altered`:      {c[0], c[1], strings.Replace(c[2], "{", `{"extra":null,`, 1)},
		`receipt 2 (event_id "e") does not follow`:  {c[0], c[2]},
		`receipt 3 (event_id "e") does not follow`:  {c[0], c[1], c[1]},
		`receipt 1 (event_id "e") is not the first`: {c[1], c[2]},
		`receipt 2 is not JSON`:                     {c[0], strings.Replace(c[1], "{", `{"decision":"deny",`, 1)},
		`receipt 3 is not JSON`:                     {c[0], c[1], c[2][:50]},
		`receipt 2 is not a JSON object`:            {c[0], "null"},
		`receipt 1 lacks`:                           {"{}"},
		`holds no receipts`:                         {},
	} {
		for _, file := range []string{strings.Join(lines, "\n"), "[" + strings.Join(lines, ",") + "]"} {
			_, err := VerifyFile(strings.NewReader(file), "")
			require.ErrorContains(t, err, want)
		}
	}
	_, err := VerifyFile(strings.NewReader("["+c[0]), "")
	require.ErrorContains(t, err, "receipt 2 is not JSON", "an array that was cut off")
	_, err = VerifyFile(strings.NewReader(`{"items":[`+c[0]+`],"next":"1"}`), "")
	require.ErrorContains(t, err, "the chain goes on")
}
