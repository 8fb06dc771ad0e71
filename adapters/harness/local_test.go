package harness

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheKeyOfARunOpensOnlyTheRoutesOfAModel(t *testing.T) {
	seen := make(chan string, 10)
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		seen <- r.RequestURI + " " + r.Header.Get("X-Api-Key") + r.Header.Get("Authorization")
		if r.URL.Query().Has("refuse") {
			http.Error(w, "no such key: "+r.Header.Get("X-Api-Key"), http.StatusForbidden)
		}
	}))
	defer upstream.Close()
	t.Setenv("ANTHROPIC_BASE_URL", upstream.URL+"/proxy/")
	t.Setenv("ANTHROPIC_API_KEY", "real")
	account, err := anthropic.fromEnv()
	require.NoError(t, err)
	routes := http.NewServeMux()
	(&meter{account: account}).mount(routes)
	local, err := serveLocally(t.Context(), routes)
	require.NoError(t, err)
	defer local.close()
	var answer []byte
	post := func(path, key string) int {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, local.url+path, nil)
		require.NoError(t, err)
		request.Header.Set("Authorization", "Bearer "+key)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		answer, err = io.ReadAll(response.Body)
		require.NoError(t, err)
		return response.StatusCode
	}

	assert.Equal(t, http.StatusUnauthorized, post("/v1/messages/count_tokens", ""))
	assert.Equal(t, http.StatusUnauthorized, post("/v1/messages/count_tokens", "real"))
	assert.Equal(t, http.StatusNotFound, post("/v1/messages/batches", local.key))
	assert.Equal(t, http.StatusBadRequest, post("/v1/messages", local.key))
	assert.Empty(t, seen)
	assert.Equal(t, http.StatusOK, post("/v1/messages/count_tokens?beta=true", local.key))
	assert.Equal(t, "/proxy/v1/messages/count_tokens?beta=true real", <-seen)
	assert.Equal(t, http.StatusForbidden, post("/v1/messages/count_tokens?refuse", local.key))
	assert.Equal(t, "no such key: [REDACTED]\n", string(answer))
}
