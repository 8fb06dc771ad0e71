package modelmock_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"github.com/parley/parley/internal/modelmock"
)

const (
	openAI    = "/v1/chat/completions"
	anthropic = "/v1/messages"
	hello     = `"messages":[{"role":"user","content":"Hello"}]`
)

func send(t *testing.T, m *modelmock.Mock, method, path, body string) *httptest.ResponseRecorder {
	request := httptest.NewRequestWithContext(t.Context(), method, path, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer test")
	request.Header.Set("Anthropic-Version", "2023-06-01")
	answer := httptest.NewRecorder()
	m.ServeHTTP(answer, request)
	return answer
}

func ask(t *testing.T, m *modelmock.Mock, path, fields string) *httptest.ResponseRecorder {
	return send(t, m, http.MethodPost, path, `{"model":"m","max_tokens":9,`+fields+`}`)
}

func TestItRefusesWhatTheProvidersRefuse(t *testing.T) {
	closed := func(property string) string {
		return `{"type":"object","properties":{"a":` + property + `},"required":["a"],"additionalProperties":false}`
	}
	strict := func(schema string) string {
		return hello + `,"response_format":{"type":"json_schema","json_schema":{"name":"a","strict":true,"schema":` + schema + `}}`
	}
	output := func(schema string) string {
		return hello + `,"output_config":{"format":{"type":"json_schema","schema":` + schema + `}}`
	}
	m := modelmock.New()
	m.Script("m", modelmock.Turn{Text: "Hi"})
	for _, c := range []struct{ path, fields, refusal string }{
		{openAI, strict(closed(`{"type":"integer","minimum":0}`)), ""},
		{openAI, strict(closed(`{"$ref":"#"}`)), ""},
		{openAI, strict(closed(`true`)), "must have a type"},
		{openAI, strict(closed(`{"type":"object"}`)), "must be false"},
		{openAI, strict(closed(`{"type":"string","format":"uri"}`)), "format"},
		{openAI, strict(`{"type":"object","properties":{"a":{"type":"string"}},"additionalProperties":false}`), "required must list"},
		{openAI, hello + `,"tools":[{"type":"function","function":{"name":"a.b","parameters":{"type":"object"}}}]`, "must be unique and match"},
		{openAI, hello + `,"top_k":1`, "top_k is not permitted"},
		{openAI, `"messages":[{"role":"tool","tool_call_id":"1","content":""}]`, "must answer a preceding"},
		{anthropic, output(closed(`{"type":"integer"}`)), ""},
		{anthropic, output(closed(`{"type":"integer","minimum":0}`)), "minimum is not permitted"},
		{anthropic, output(closed(`{"$ref":"#"}`)), "recursive"},
		{anthropic, output(closed(`{"type":"string","pattern":"(?!a)"}`)), "pattern"},
		{anthropic, hello + `,"tools":[{"name":"a","input_schema":{"type":"object","anyOf":[]}}]`, "at the top"},
		{anthropic, `"messages":[{"role":"user","content":""}]`, "must have content"},
		{anthropic, `"messages":[{"role":"assistant","content":[{"type":"tool_use","id":"1","input":{}}]},{"role":"user","content":"?"}]`, "tool_result for each"},
	} {
		answer := ask(t, m, c.path, c.fields)
		assert.Equal(t, c.refusal == "", answer.Code == http.StatusOK, "%s: %s", c.fields, answer.Body)
		assert.Contains(t, gjson.Get(answer.Body.String(), "error.message").Str, c.refusal, c.fields)
	}
}

func TestItFollowsAScriptInOtherWordsEachTime(t *testing.T) {
	m := modelmock.New()
	send(t, m, http.MethodPut, "/scripts/m", `[{"text":"{{words}}","faults":[{"status":529}]},{"faults":[{"status":429,"retry_after":3600}]}]`)
	assert.Equal(t, 529, ask(t, m, anthropic, hello).Code)
	first, second := ask(t, m, anthropic, hello).Body.String(), ask(t, m, anthropic, hello).Body.String()
	assert.NotEqual(t, gjson.Get(first, "content.0.text").Str, gjson.Get(second, "content.0.text").Str)

	next := `"messages":[{"role":"assistant","content":"Hi"},{"role":"user","content":"More"}]`
	assert.Equal(t, "3600", ask(t, m, openAI, next).Header().Get("Retry-After"))
	assert.Contains(t, ask(t, m, openAI, next).Body.String(), "sooner than Retry-After")
	assert.Equal(t, "[529,200,200,429,400]", gjson.Get(send(t, m, http.MethodGet, "/requests/m", "").Body.String(), "#.status").Raw)
}

func TestAnAnswerCanDependOnTheLastPrompt(t *testing.T) {
	m := modelmock.New()
	m.Respond("m", func(prompt string) modelmock.Turn { return modelmock.Turn{Text: "You said " + prompt} })
	answer := ask(t, m, openAI, `"messages":[{"role":"user","content":"a"},{"role":"assistant","content":"b"},{"role":"user","content":"c"}]`)
	assert.Equal(t, "You said c", gjson.Get(answer.Body.String(), "choices.0.message.content").Str)
}

func TestItDrawsAndLooksAtPictures(t *testing.T) {
	m := modelmock.New()
	m.Script("m", modelmock.Turn{Text: "Hi"})
	draw := func(fields string) string {
		return send(t, m, http.MethodPost, "/v1/images/generations", `{"model":"m",`+fields+`}`).Body.String()
	}
	look := func(encoded string) int {
		part := `{"type":"image_url","image_url":{"url":"data:image/png;base64,` + encoded + `"}}`
		return ask(t, m, openAI, `"messages":[{"role":"system","content":"Look"},{"role":"user","content":[`+part+`]}]`).Code
	}

	assert.Contains(t, draw(`"prompt":""`), "prompt must have")
	assert.Contains(t, draw(`"prompt":"a cat","size":"256x256"`), "size must be one of")
	assert.Contains(t, draw(`"prompt":"a cat","response_format":"url"`), "response_format is not permitted")
	assert.Equal(t, http.StatusOK, look(gjson.Get(draw(`"prompt":"a cat"`), "data.0.b64_json").Str))
	assert.Equal(t, http.StatusBadRequest, look("bm8gcGljdHVyZQ=="))
}
