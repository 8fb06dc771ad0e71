package harness

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
)

// provider is an API for models. Its variables are those that its own libraries read.
type provider struct {
	keyVariable, urlVariable, defaultURL string
	// keyHeader gets the key, after keyPrefix.
	keyHeader, keyPrefix string
	// inBase is the start of each path that the base URL has already.
	inBase string
	// paid and free are the routes that a coding agent may use. The key could do much else.
	paid, free []string
}

var (
	anthropic = provider{
		keyVariable: "ANTHROPIC_API_KEY", urlVariable: "ANTHROPIC_BASE_URL", defaultURL: "https://api.anthropic.com", keyHeader: "X-Api-Key",
		paid: []string{"/v1/messages"}, free: []string{"/v1/messages/count_tokens"},
	}
	openAI = provider{
		keyVariable: "OPENAI_API_KEY", urlVariable: "OPENAI_BASE_URL", defaultURL: "https://api.openai.com/v1",
		keyHeader: "Authorization", keyPrefix: "Bearer ", inBase: "/v1",
		paid: []string{"/v1/responses", "/v1/responses/compact", "/v1/chat/completions"},
	}
)

// account is a provider as the environment gives it.
type account struct {
	provider
	base *url.URL
	key  string
}

func (p provider) fromEnv() (account, error) {
	key := strings.TrimSpace(os.Getenv(p.keyVariable))
	if key == "" {
		return account{}, fmt.Errorf("%s is not set", p.keyVariable)
	}
	base, err := url.Parse(cmp.Or(os.Getenv(p.urlVariable), p.defaultURL))
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return account{}, fmt.Errorf("%s is not an http or https URL", p.urlVariable)
	}
	return account{p, base, key}, nil
}

// address points a request that came to the local server at the provider, with the real key in place of the run's.
func (a account) address(r *http.Request) {
	target := a.base.JoinPath(strings.TrimPrefix(r.URL.Path, a.inBase))
	target.Path = "/" + strings.TrimPrefix(target.Path, "/")
	target.RawQuery = strings.Trim(target.RawQuery+"&"+r.URL.RawQuery, "&")
	r.URL, r.Host = target, ""
	r.Header.Del("Authorization")
	r.Header.Del("X-Api-Key")
	r.Header.Set(a.keyHeader, a.keyPrefix+a.key)
	// The transport then undoes any compression, so that the usage can be read.
	r.Header.Del("Accept-Encoding")
}
