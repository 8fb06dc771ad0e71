package e2e

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/parley/parley/internal/modelmock"
)

// exampleModelName is the default of the examples' setting MODEL.
const exampleModelName = "gpt-5-mini"

// mockAnswering returns a mock of OpenAI whose answers depend on the prompt.
func mockAnswering(answer func(prompt string) string) *modelmock.Mock {
	mock := modelmock.New()
	mock.Respond(exampleModelName, func(prompt string) modelmock.Turn { return modelmock.Turn{Text: answer(prompt)} })
	return mock
}

// serveOpenAI serves a mock, and returns the settings that lead an example to it.
func serveOpenAI(t *testing.T, mock http.Handler) []string {
	provider := httptest.NewServer(mock)
	t.Cleanup(provider.Close)
	return []string{"OPENAI_BASE_URL=" + provider.URL + "/v1", "OPENAI_API_KEY=test"}
}
