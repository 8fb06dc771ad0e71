package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/parley/parley/sdk/go/internal/wire"
)

const (
	// longPoll is how long each request of a wait lasts, and replyTimeout how much longer any request may take.
	longPoll     = 30 * time.Second
	replyTimeout = 30 * time.Second

	jsonType = "application/json"
)

type keyInContext struct{}

// WithKey gives the writes made with ctx an idempotency key that outlasts the process, in place of a random one.
func WithKey(ctx context.Context, key string) context.Context {
	return context.WithValue(ctx, keyInContext{}, key)
}

func keyIn(ctx context.Context) string {
	key, _ := ctx.Value(keyInContext{}).(string)
	return key
}

type workInContext struct{}

// work is named by a header, or by a field of a command.
type work struct{ header, field, id string }

// ForCall says that the requests made with ctx are for a call. They have its trust, and what they read lowers that call alone.
// The context of an agent's function says so already.
func ForCall(ctx context.Context, callID string) context.Context {
	return context.WithValue(ctx, workInContext{}, work{"Parley-Call", "call_id", callID})
}

// ForMessage is ForCall for the handling of a message.
func ForMessage(ctx context.Context, messageID string) context.Context {
	return context.WithValue(ctx, workInContext{}, work{"Parley-Message", "message_id", messageID})
}

type waitInContext struct{}

// Waiting makes an Authorize, a Begin, a Pause, a Start or a UseTool with ctx wait on the server, for up to half a minute, until it can go ahead.
// A Start then also waits for the outcome of its call.
func Waiting(ctx context.Context) context.Context {
	return context.WithValue(ctx, waitInContext{}, "?wait="+longPoll.String())
}

func waitIn(ctx context.Context) string {
	query, _ := ctx.Value(waitInContext{}).(string)
	return query
}

// Path fills each %s of a route with a value, escaped so that it stays one segment.
func Path(route string, segments ...string) string {
	escaped := make([]any, len(segments))
	for i, segment := range segments {
		escaped[i] = url.PathEscape(segment)
		if segment == "." || segment == ".." {
			// As it is, this would name another route.
			escaped[i] = strings.Repeat("%2E", len(segment))
		}
	}
	return fmt.Sprintf(route, escaped...)
}

// request is what is sent on each attempt.
type request struct {
	method, path, key string
	// contentType and accept are for the routes that take or give something other than plain JSON.
	contentType, accept string
	body                []byte
	command             command
	// harmless says that a repeat changes nothing, so that it needs no idempotency key.
	harmless bool
}

// Do sends body, unless it is nil, to any route, and returns the answer as R.
func Do[R any](ctx context.Context, c *Client, method, path string, body any) (R, error) {
	return doJSON[R](ctx, c, request{method: method, path: path}, body)
}

func doJSON[R any](ctx context.Context, c *Client, r request, body any) (result R, err error) {
	if body != nil {
		r.body, err = wire.Encode(body)
		if err != nil {
			return result, err
		}
	}
	return do[R](ctx, c, r)
}

// do gives a request its idempotency key, and repeats it through an outage.
func do[R any](ctx context.Context, c *Client, r request) (result R, err error) {
	if r.key = keyIn(ctx); r.key == "" && !r.harmless {
		r.key = rand.Text()
	}
	answer, err := c.retry(ctx, func() ([]byte, error) { return c.attempt(ctx, r) })
	if err != nil {
		return result, err
	}
	if _, isUnread := any(result).(unread); isUnread && bytes.HasPrefix(answer, []byte("{")) {
		return result, nil
	}
	if err := wire.Decode(answer, &result); err != nil {
		return result, fmt.Errorf("%s did not answer as Parley does: %w", c.URL, err)
	}
	return result, nil
}

func post[R any](ctx context.Context, c *Client, path string, body any) (R, error) {
	return Do[R](ctx, c, http.MethodPost, path, body)
}

func get[R any](ctx context.Context, c *Client, path string) (R, error) {
	return Do[R](ctx, c, http.MethodGet, path, nil)
}

// unread is an answer that matters only in being a success.
type unread struct{}

func (c *Client) send(ctx context.Context, method, path string, body any) error {
	_, err := Do[unread](ctx, c, method, path, body)
	return err
}

// sendHarmless posts a request that needs no idempotency key.
func (c *Client) sendHarmless(ctx context.Context, path string, as command, body any) error {
	_, err := doJSON[unread](ctx, c, request{method: http.MethodPost, path: path, command: as, harmless: true}, body)
	return err
}

// attempt sends a request once, and reads the whole answer. One that has a command takes the socket if that is open, and else has it opened.
func (c *Client) attempt(ctx context.Context, r request) ([]byte, error) {
	if r.command.name == "" || len(r.body) > maxCommandBytes {
		return c.attemptHTTP(ctx, r)
	}
	if s, exists := sockets.Load(c.socketKey()); exists {
		if answer, err := s.(*socket).attempt(ctx, r); !errors.Is(err, errNoSocket) {
			return answer, err
		}
	}
	answer, err := c.attemptHTTP(ctx, r)
	if err == nil {
		c.openSocket()
	}
	return answer, err
}

func (c *Client) attemptHTTP(ctx context.Context, r request) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, longPoll+replyTimeout)
	defer cancel()
	body, err := c.open(ctx, r)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(body)
}

// Open sends JSON, or no body, to any route, and returns the answer to be read as it comes, as an export needs.
// Unlike Do, it sends the request once, sets no time limit, and sends an idempotency key only if WithKey gave one.
// An answer that does not come or breaks off is an ErrUnreachable, even if the end of ctx is the cause.
func (c *Client) Open(ctx context.Context, method, path string, body json.RawMessage) (io.ReadCloser, error) {
	return c.open(ctx, request{method: method, path: path, key: keyIn(ctx), body: body})
}

func (c *Client) open(ctx context.Context, r request) (io.ReadCloser, error) {
	outgoing, err := http.NewRequestWithContext(ctx, r.method, strings.TrimRight(c.URL, "/")+r.path, bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	if outgoing.URL.Scheme != "http" && outgoing.URL.Scheme != "https" {
		return nil, fmt.Errorf("%q is not a URL such as %s", c.URL, defaultURL)
	}
	outgoing.Header.Set("Authorization", "Bearer "+c.Token)
	outgoing.Header.Set("Content-Type", cmp.Or(r.contentType, jsonType))
	outgoing.Header.Set("Accept", cmp.Or(r.accept, "*/*"))
	if r.key != "" && r.method != http.MethodGet {
		outgoing.Header.Set("Idempotency-Key", r.key)
	}
	if cited, ok := ctx.Value(workInContext{}).(work); ok {
		outgoing.Header.Set(cited.header, url.PathEscape(cited.id))
	}
	response, err := cmp.Or(c.HTTP, http.DefaultClient).Do(outgoing) //nolint:bodyclose // It is closed as body, here or by the caller.
	if err != nil {
		return nil, &unreachableError{c.URL, err}
	}
	body := responseBody{response.Body, c.URL}
	if response.StatusCode < http.StatusMultipleChoices {
		return body, nil
	}
	defer body.Close()
	refusal, err := io.ReadAll(body)
	if err != nil {
		return nil, err
	}
	return nil, problemOf(outgoing.URL.Path, response, refusal)
}

// responseBody lets its reader tell a broken connection from content that is wrong.
type responseBody struct {
	io.ReadCloser
	server string
}

func (b responseBody) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into)
	if err != nil && !errors.Is(err, io.EOF) {
		return n, &unreachableError{b.server, err}
	}
	return n, err
}
