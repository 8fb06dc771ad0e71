package e2e

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/sdk/go/agent"
	api "github.com/parley/parley/sdk/go/client"
)

func TestAMessageThatWasErasedReachesNoHandler(t *testing.T) {
	s := serve(t, "--erasable")
	alice, admin := s.agent("alice"), s.admin().api()
	s.agent("bob")
	alice.send("bob", `"`+marker+`"`)
	report, err := admin.Erase(t.Context(), api.ErasureRequest{Containing: marker, Reason: "a test"})
	require.NoError(t, err)
	eventually(t, "the erasure", func() bool {
		report, err = admin.GetErasure(t.Context(), report.ID)
		return err == nil && report.Status == "done"
	})
	alice.send("bob", `"keep me"`)

	heard, bob := make(chan string, 2), agent.New("bob")
	bob.OnMessage = func(_ context.Context, e api.Event) error {
		heard <- string(e.Data)
		return nil
	}
	s.host(bob)
	assert.Equal(t, `"keep me"`, <-heard)
}

func TestTheConsoleErasesWhatNoHoldCovers(t *testing.T) {
	s := serve(t, "--erasable")
	b, alice, bob := browse(t), s.agent("alice"), s.agent("bob")
	alice.send("alice", `"`+marker+`"`)
	bob.send("bob", `"`+marker+`"`)
	b.open(s.admin().consoleLink())
	b.see("Overview")
	b.eval("window.confirm = () => true")
	b.show("erasures")
	b.fill("form:has([name=agent]) [name=name]", "suit")
	b.fill("[name=agent]", "bob")
	b.fill("form:has([name=agent]) [name=reason]", markup)
	b.press("Place the hold")
	b.see("agent bob", markup)

	b.fill("[name=value]", marker)
	b.fill("form:has([name=value]) [name=reason]", "ticket 4711")
	b.press("See what would go")
	b.see("the payloads of 1 event.", "1 legal hold", "Nothing was erased")
	b.click("button[value=erase]")
	b.see("Out of Parley's reach", "done")
	assert.Equal(t, `"[erased]"`, alice.next().at("data"))
	assert.Equal(t, `"`+marker+`"`, bob.next().at("data"))
}
