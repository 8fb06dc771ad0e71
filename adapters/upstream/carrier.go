package upstream

import (
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/http/httptrace"
	"net/url"

	rules "github.com/parley/parley/domain/gateway"
	"github.com/parley/parley/domain/notice"
	"github.com/parley/parley/handlers/gateway"
)

const maxRedirects = 3

// carrier takes the SDK's requests to a server's real URL, with its credentials. Those go to no other origin.
type carrier struct {
	Dialer
	target   gateway.Target
	url      *url.URL
	protocol func() string
}

func newCarrier(d Dialer, target gateway.Target, protocol func() string) (*carrier, error) {
	parsed, err := url.Parse(target.URL)
	if err != nil {
		err = errors.New("its URL is not valid") // The text may hold a secret.
	}
	return &carrier{d, target, parsed, protocol}, err
}

func (c *carrier) client() *http.Client { return &http.Client{Transport: c} }

func (c *carrier) RoundTrip(request *http.Request) (*http.Response, error) {
	x := exchangeOf(request.Context())
	x.trouble.Store(nil)
	response, err := c.authorized(x, request)
	if err != nil {
		x.trouble.Store(&err)
		return nil, err
	}
	if trouble := troubleWith(response); trouble != nil {
		x.trouble.Store(&trouble)
	}
	response.Body = &boundedBody{ReadCloser: response.Body, exchange: x, limit: c.MaxMessageBytes, left: c.MaxMessageBytes}
	return response, nil
}

// troubleWith leaves an error in JSON to the SDK, since that may be the server's own refusal.
func troubleWith(response *http.Response) error {
	mediaType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized:
		return errors.New("it answered 401; give it a credential in its headers, or sign in with 'parley servers login'")
	case status >= http.StatusBadRequest && (mediaType != "application/json" || status >= http.StatusTooManyRequests):
		return fmt.Errorf("it answered %d %s", status, http.StatusText(status))
	default:
		return nil
	}
}

// authorized sends a request once more if the server has turned down a token that can be replaced.
func (c *carrier) authorized(x *exchange, request *http.Request) (*http.Response, error) {
	token, err := c.target.Token(request.Context(), "")
	if err != nil {
		return nil, err
	}
	response, err := c.following(x, request, token)
	if err != nil || response.StatusCode != http.StatusUnauthorized || token == "" {
		return response, err
	}
	fresh, err := c.target.Token(request.Context(), token)
	if err == nil && (fresh == token || fresh == "") {
		return response, nil
	}
	response.Body.Close()
	if err != nil {
		return nil, err
	}
	return c.following(x, request, fresh)
}

// following follows the redirects that keep the method and stay on the server's origin.
func (c *carrier) following(x *exchange, request *http.Request, token string) (*http.Response, error) {
	for to, redirects := c.url, 0; ; redirects++ {
		response, err := c.once(x, request, to, token)
		if err != nil || response.StatusCode/100 != 3 {
			return response, err
		}
		response.Body.Close()
		to, err = response.Location()
		keepsMethod := response.StatusCode == http.StatusTemporaryRedirect || response.StatusCode == http.StatusPermanentRedirect
		switch {
		case err != nil:
			return nil, fmt.Errorf("it answered %d with no place to go", response.StatusCode)
		case !keepsMethod || to.Scheme != c.url.Scheme || to.Host != c.url.Host || redirects == maxRedirects:
			return nil, fmt.Errorf("it redirects with %d to %.200s, which Parley does not follow", response.StatusCode, notice.Origin(to.String()))
		}
	}
}

func (c *carrier) once(x *exchange, original *http.Request, to *url.URL, token string) (_ *http.Response, err error) {
	isCall := original.Method == http.MethodPost && original.Context().Err() == nil
	request := original.Clone(httptrace.WithClientTrace(original.Context(), &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { x.sent.CompareAndSwap(false, isCall) },
	}))
	request.URL, request.Host = to, ""
	if original.GetBody != nil {
		if request.Body, err = original.GetBody(); err != nil {
			return nil, err
		}
	}
	request.Header.Set("User-Agent", "Parley")
	if password, _ := c.url.User.Password(); c.url.User != nil {
		request.SetBasicAuth(c.url.User.Username(), password)
	}
	for name, value := range c.target.Headers {
		request.Header.Set(name, value)
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	// The tap keeps the SDK from telling its connection what was agreed, and it would take the revision of the agent's request.
	if agreed := c.protocol(); agreed != "" {
		request.Header.Set(rules.ProtocolHeader, agreed)
	}
	response, err := c.Transport.RoundTrip(request)
	if err == nil && isCall && isTurnedAway(request, response.StatusCode) {
		x.sent.Store(false)
	}
	return response, err
}

// isTurnedAway reports whether MCP or HTTP gives a status in place of running a request. Any other, even a 429, may come from a tool halfway through.
func isTurnedAway(request *http.Request, status int) bool {
	sessionIsOver := status == http.StatusNotFound && request.Header.Get(rules.SessionHeader) != ""
	return sessionIsOver || status == http.StatusTemporaryRedirect || status == http.StatusPermanentRedirect || status == http.StatusUnauthorized
}

// boundedBody fails once a response is over the limit.
type boundedBody struct {
	io.ReadCloser
	exchange    *exchange
	limit, left int
}

func (b *boundedBody) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into[:min(len(into), max(b.left+1, 0))])
	if b.left -= n; b.left < 0 {
		err = fmt.Errorf("its answer is over the limit of %d bytes", b.limit)
		b.exchange.trouble.Store(&err)
	}
	return n, err
}
