package ai

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/sdk/go/agent"
	"github.com/parley/parley/sdk/go/client"
)

func useOne(t *testing.T, name, result string, failure error) (ToolResult, error) {
	tools, err := gather(t.Context(), []Tool{Func(name, "", func(context.Context, struct{}) (string, error) { return result, failure })})
	require.NoError(t, err)
	assert.Regexp(t, `^[A-Za-z0-9_-]{1,64}$`, tools[0].Name)
	return use(t.Context(), tools, ToolCall{Name: tools[0].Name})
}

func TestOnlyRefusalsGoBackToTheModel(t *testing.T) {
	notAllowed := func(cause error) error { return fmt.Errorf("%w: %w", agent.ErrNotAllowed, cause) }
	for failure, isTold := range map[error]bool{
		agent.DidNotAct(errors.New("closed")):                                                      true,
		agent.DidNotAct(agent.Retryable(errors.New("closed"))):                                     false,
		notAllowed(&client.Problem{Status: 422, Code: "invalid_field", Field: "parameters.cents"}): true,
		notAllowed(&client.Problem{Status: 422, Code: "invalid_field", Field: "branch"}):           false,
		ToolError("sold out"):                                            true,
		notAllowed(errors.New("its approval is rejected")):               true,
		notAllowed(&client.Problem{Status: 403, Code: "policy_denied"}):  true,
		&client.Failure{Code: "NotAllowed"}:                              true,
		notAllowed(client.ErrUnreachable):                                false,
		notAllowed(context.Canceled):                                     false,
		notAllowed(&client.Problem{Status: 409, Code: "stale_attempt"}):  false,
		notAllowed(&client.Problem{Status: 403, Code: "agent_frozen"}):   false,
		&client.Problem{Status: 404, Code: "not_found", Detail: "a key"}: false,
		&client.Failure{Code: "timeout"}:                                 false,
	} {
		result, err := useOne(t, "pay", "", failure)
		assert.Equal(t, isTold, result.IsError, "%#v", failure)
		assert.Equal(t, isTold, err == nil, "%#v", failure)
	}
}

func TestANameAndAResultAreCutToFit(t *testing.T) {
	result, err := useOne(t, strings.Repeat("a.b", 30), strings.Repeat("é", maxResultRunes+1), nil)
	require.NoError(t, err)
	assert.Equal(t, strings.Repeat("é", maxResultRunes)+"\n[The rest is left out.]", result.Text)
}
