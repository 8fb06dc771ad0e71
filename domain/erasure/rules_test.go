package erasure

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	spec "github.com/parley/parley/domain/domaintest"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

func TestARequestThatCouldEraseTooMuchIsRefused(t *testing.T) {
	for field, requests := range map[string][]ErasureRequest{
		"": {{Reason: "r"}},
		"containing": {
			{Selection: Selection{Containing: new("")}, Reason: "r"}, {Selection: Selection{Containing: new("  ada   ")}, Reason: "r"},
			{Selection: Selection{Containing: new("lovelace\nhopper")}, Reason: "r"},
		},
		"before":       {{Selection: Selection{Before: spec.Epoch.Add(time.Second)}, Reason: "r"}, {Selection: Selection{Containing: new("lovelace"), Before: spec.Epoch}}},
		"kind":         {{Selection: Selection{Before: spec.Epoch, Kind: "mail"}}, {Selection: Selection{Containing: new("lovelace"), Kind: Calls}}},
		"memory.scope": {{Selection: Selection{Memory: &MemoryToErase{}}, Reason: "r"}},
		"reason":       {{Selection: Selection{Before: spec.Epoch}}, {Selection: Selection{Containing: new("lovelace")}, Reason: "Ms Lovelace asked"}},
	} {
		for _, request := range requests {
			spec.RequireRefusal(t, request.Check(spec.Epoch), fault.InvalidField, field)
		}
	}
	require.NoError(t, ErasureRequest{Selection: Selection{Containing: new("lovelace")}, DryRun: true}.Check(spec.Epoch))
}

func TestATextIsFoundInEachSpelling(t *testing.T) {
	text := NewText(" Zoë \"Z\"@example.com\r\n")
	for _, content := range []string{
		`zoë "z"@EXAMPLE.com`, `"Zo\u00eb \"Z\"\u0040example.com"`, `"{\"to\":\"Zo\\u00eb \\\"Z\\\"@example.com\"}"`,
		"Zoe\u0308 \"Z\"@example.com", `?to=Zo%C3%AB+%22Z%22%40example.com`,
	} {
		assert.True(t, text.In([]byte(content)), content)
	}
	assert.False(t, text.In([]byte(`"Zoe \"Z\"@example.com"`)))
	assert.True(t, NewText("οδυσσεας").In([]byte("ΟΔΥΣΣΕΑΣ")))
	for _, data := range []string{"Zo\xeb Li", "\xff\xfeZ\x00o\x00\xeb\x00 \x00L\x00i\x00", "\x00Z\x00o\x00\xeb\x00 \x00L\x00i"} {
		assert.True(t, NewText("zoë li").InBinary([]byte(data)), data)
	}
}

func TestAHoldCoversWhatMeetsAllItsConditions(t *testing.T) {
	const root = "0123456789abcdef0123456789abcdef"
	later := spec.Epoch.Add(time.Hour)
	inTree := Case{Root: root, Agents: []string{"bob"}}
	for name, c := range map[string]struct {
		terms HoldTerms
		of    Case
		want  Obstacle
	}{
		"all":              {HoldTerms{}, Case{}, OnHold},
		"any call of it":   {HoldTerms{Call: root + ".2"}, inTree, OnHold},
		"another agent":    {HoldTerms{Call: root, Agent: "eve"}, inTree, ""},
		"a broadcast":      {HoldTerms{Agent: "eve"}, Case{ToAll: true}, OnHold},
		"a later time":     {HoldTerms{From: later}, inTree, ""},
		"up to a time":     {HoldTerms{To: spec.Epoch}, inTree, OnHold},
		"open, and unheld": {HoldTerms{From: later}, Case{Open: true}, Open},
	} {
		assert.Equal(t, c.want, spec.Fold[Ledger](HoldPlaced{"h", c.terms}).Obstacle(spec.Epoch, c.of), name)
	}
}

func TestTheLedger(t *testing.T) {
	found := Confirmed{Search: Search{ErasureID: "e"}, End: 2}
	hold := HoldPlaced{"h", HoldTerms{Reason: "case 12"}}
	spec.Run(t, []spec.Scenario[Ledger]{
		{Name: "a search is confirmed", When: func(l Ledger) ([]event.Fact, error) { return l.Confirm(found, l) }, Then: spec.Facts(found)},
		{Name: "only once", Given: spec.Facts(found), When: func(l Ledger) ([]event.Fact, error) { return l.Confirm(found, l) }},
		{Name: "a hold is not narrowed", Given: spec.Facts(hold), Refused: fault.VersionConflict, Field: "name", When: func(l Ledger) ([]event.Fact, error) {
			return l.Place(HoldPlaced{"h", HoldTerms{Reason: "case 12", Agent: "bob"}})
		}},
		{Name: "m could be months", Refused: fault.InvalidField, Field: "age", When: func(l Ledger) ([]event.Fact, error) {
			return l.SetRule(RuleSet{Calls, Retention{"6m"}})
		}},
		{Name: "an age needs its unit", Refused: fault.InvalidField, Field: "age", When: func(l Ledger) ([]event.Fact, error) {
			return l.SetRule(RuleSet{Calls, Retention{"90"}})
		}},
	})
	_, err := spec.Fold[Ledger](hold).Confirm(found, Ledger{})
	require.ErrorIs(t, err, ErrOvertaken)

	confirmed := spec.Fold[Ledger](found)
	job, _ := confirmed.Job("e")
	step := Destroyed{"e"}
	assert.Equal(t, spec.Facts(step), confirmed.Advance(job, step))
	assert.Empty(t, confirmed.Evolve(event.Event{Envelope: step.Header(), Fact: step}).Advance(job, step))
}

func TestAnErasureWaitsOnlyForLiveNodes(t *testing.T) {
	reports := Purges{map[string]Report{"behind": {1, spec.Epoch}, "current": {3, spec.Epoch.Add(ReportInterval)}}}
	assert.EqualValues(t, 1, reports.Least(3, spec.Epoch.Add(ReportInterval)))
	assert.EqualValues(t, 3, reports.Least(3, spec.Epoch.Add(reportLife)))
}
