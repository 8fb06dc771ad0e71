package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	anthropicoption "github.com/anthropics/anthropic-sdk-go/option"
	openaioption "github.com/openai/openai-go/v3/option"
	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"github.com/parley/parley/sdk/go/agent"
	"github.com/parley/parley/sdk/go/ai"
	"github.com/parley/parley/sdk/go/ai/anthropic"
	"github.com/parley/parley/sdk/go/ai/openai"
)

func TestAModelsAnswerIsTypedRecordedAndPaidForOnce(t *testing.T) {
	t.Parallel()
	for name, provider := range map[string]struct {
		path, schemaAt, reply string
		model                 func(url string) ai.Model
	}{
		"openai": {
			"/chat/completions", "response_format.json_schema.schema",
			`{"model":"m-1","choices":[{"message":{"role":"assistant","content":%q}}],"usage":{"prompt_tokens":7,"completion_tokens":3}}`,
			func(url string) ai.Model {
				return openai.Model("m", openaioption.WithBaseURL(url), openaioption.WithAPIKey("test"))
			},
		},
		"anthropic": {
			"/v1/messages", "output_config.format.schema",
			`{"type":"message","model":"m-1","content":[{"type":"text","text":%q}],"usage":{"input_tokens":7,"output_tokens":3}}`,
			func(url string) ai.Model {
				return anthropic.Model("m", anthropicoption.WithBaseURL(url), anthropicoption.WithAPIKey("test"))
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t)
			var asked atomic.Int64
			mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				assert.Equal(t, provider.path, r.URL.Path)
				assert.Equal(t, `["a","b"]`, gjson.GetBytes(body, provider.schemaAt+".required").Raw)
				w.Header().Set("Content-Type", "application/json")
				fmt.Fprintf(w, provider.reply, map[bool]string{true: `{"a":1}`, false: `{"a":1,"b":2}`}[asked.Add(1) == 1])
			}))
			defer mock.Close()
			a := agent.New("thinker")
			agent.Reasoner(a, "think", func(ctx context.Context, prompt string) (sum, error) {
				answer, err := ai.Ask[sum](ctx, provider.model(mock.URL), prompt)
				if err == nil && agent.InfoOf(ctx).Attempt == 1 {
					err = agent.Retryable(errors.New("once more"))
				}
				return answer, err
			})
			s.host(a)

			assert.Equal(t, `[2,{"a":1,"b":2}]`, s.outcome(s.admin().call("thinker.think", `"Two numbers?"`)).at("[attempt,result]"))
			assert.EqualValues(t, 2, asked.Load(), "one answer that did not fit, and one that did")
			assert.JSONEq(t, `{"model":"m-1","input_tokens":7,"output_tokens":3,"answer":"{\"a\":1,\"b\":2}"}`,
				s.history("parley.call.stepped.v1").at("items.1.data.result"))
		})
	}
}
