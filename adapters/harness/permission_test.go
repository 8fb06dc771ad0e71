package harness

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/sdk/go/client"
)

// permissionRig is a conversation in mid-prompt, with a Parley that allows everything.
type permissionRig struct {
	*conversation
	t         *testing.T
	proposals chan client.Proposal
}

// newPermissionRig calls onBegin before it answers the begin of an action.
func newPermissionRig(t *testing.T, agent codingAgent, onBegin func(*permissionRig)) *permissionRig {
	r := &permissionRig{t: t, proposals: make(chan client.Proposal, 10)}
	parley := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		answer := `{"try":1,"action_id":"a"}`
		if request.URL.Path == "/v1/authorize" {
			var proposal client.Proposal
			assert.NoError(t, json.NewDecoder(request.Body).Decode(&proposal))
			r.proposals <- proposal
			hash, _ := proposal.Hash()
			answer = fmt.Sprintf(`{"status":"allowed","action_id":"a","mutates_state":true,"action_hash":%q}`, hash)
		} else if strings.HasSuffix(request.URL.Path, "/begin") {
			onBegin(r)
		}
		fmt.Fprint(w, answer)
	}))
	t.Cleanup(parley.Close)
	c := &call{api: &client.Client{URL: parley.URL}, id: "call", step: "step", clock: startClock(time.Hour, 0, func() {}, func(bool) {})}
	r.conversation = newConversation(request{Dir: "/none"}, agent, c, &events{out: io.Discard}, func(err error) { t.Error(err) })
	r.session = &session{}
	t.Cleanup(r.reports.Wait)
	return r
}

func (r *permissionRig) tell(kind, toolID, fields string) {
	r.update(r.t.Context(), fmt.Appendf(nil, `{"sessionUpdate":%q,"toolCallId":%q,%s}`, kind, toolID, fields))
}

func (r *permissionRig) mayList(toolID string) bool {
	asked := permissionRequest{toolCall{ID: toolID, Kind: "execute", Input: json.RawMessage(`{"command":"ls"}`)}, []permissionOption{{"yes", "allow_once"}}}
	return r.permit(r.t.Context(), asked).Selected != nil
}

func TestARequestOfOpenCodeWaitsForTheFolderOfItsCommand(t *testing.T) {
	r := newPermissionRig(t, openCode, func(*permissionRig) {})
	// The request takes this only once it has found that the tool has not begun.
	r.toolChanged = make(chan struct{})
	go func() {
		r.toolChanged <- struct{}{}
		r.tell("tool_call", "1", `"status":"in_progress","rawInput":{"command":"ls","workdir":"../other","cwd":"unused"}`)
		select {
		case r.toolChanged <- struct{}{}:
		case <-t.Context().Done():
		}
	}()
	require.True(t, r.mayList("1"))
	assert.JSONEq(t, `{"agent":"opencode","dir":"/other","command":"ls"}`, string((<-r.proposals).Parameters))
}

// If it counted, a resumed session would meet the action that failed, and do the deed a second time.
func TestALeaveThatCameTooLateIsNoDeed(t *testing.T) {
	r := newPermissionRig(t, claudeCode, func(r *permissionRig) { r.tell("tool_call_update", "1", `"status":"failed"`) })
	require.False(t, r.mayList("1"))
	require.True(t, r.mayList("2"))
	require.True(t, r.mayList("3"))
	late, first, second := <-r.proposals, <-r.proposals, <-r.proposals
	assert.Equal(t, late.Once, first.Once)
	assert.NotEqual(t, first.Once, second.Once)
}
