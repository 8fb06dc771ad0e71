// Package api is the command line's client of the REST API.
package api

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/parley/parley/adapters/rest"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/handlers"
)

// ErrUnreachable wraps any failure to get an answer.
var ErrUnreachable = errors.New("cannot reach the server")

// Client calls one server with one token.
type Client struct {
	URL, Token string
	// IdempotencyKey, if set, goes with every request.
	IdempotencyKey string
}

// Temporary reports whether the same request may succeed later.
func Temporary(err error) bool {
	if problem, ok := errors.AsType[*rest.Problem](err); ok {
		return problem.Status == http.StatusTooManyRequests || problem.Status > http.StatusInternalServerError
	}
	return errors.Is(err, ErrUnreachable)
}

// Path fills each %s of a route with an escaped path segment.
func Path(route string, segments ...string) string {
	escaped := make([]any, len(segments))
	for i, segment := range segments {
		// Dots too, or a segment of dots would name another route.
		escaped[i] = strings.ReplaceAll(url.PathEscape(segment), ".", "%2E")
	}
	return fmt.Sprintf(route, escaped...)
}

// Call sends body as JSON, unless it is nil, and decodes the answer. A refusal is a *rest.Problem.
func Call[R any](ctx context.Context, c Client, method, path string, body any) (result R, err error) {
	stream, err := c.Open(ctx, method, path, body)
	if err != nil {
		return result, err
	}
	defer stream.Close()
	answer, err := io.ReadAll(stream)
	if err != nil {
		return result, err
	}
	if err := codec.DecodeStored(answer, &result); err != nil {
		return result, fmt.Errorf("%s did not answer as Parley does: %w", c.URL, err)
	}
	return result, nil
}

// Open is Call for an answer that is read as it comes.
func (c Client) Open(ctx context.Context, method, path string, body any) (_ io.ReadCloser, err error) {
	var encoded []byte
	if body != nil {
		if encoded, err = codec.Encode(body); err != nil {
			return nil, err
		}
	}
	response, err := c.send(ctx, method, path, encoded, "*/*") //nolint:bodyclose // The caller closes it.
	if err != nil {
		return nil, err
	}
	return answerBody{response.Body, c}, nil
}

// answerBody tells a broken connection from other errors of reading.
type answerBody struct {
	io.ReadCloser
	client Client
}

func (b answerBody) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into)
	if err != nil && !errors.Is(err, io.EOF) {
		err = b.client.unreachable(err)
	}
	return n, err
}

// List returns every page of a list.
func List[T any](ctx context.Context, c Client, path string, query url.Values) ([]T, error) {
	all := []T{}
	query.Set("limit", "1000")
	for {
		page, err := Call[handlers.Page[T]](ctx, c, http.MethodGet, path+"?"+query.Encode(), nil)
		if all = append(all, page.Items...); err != nil || page.Next == "" {
			return all, err
		}
		query.Set("after", page.Next)
	}
}

// Follow reads the live event stream until it ends. It keeps query's after at
// the last event handled, so that calling it again resumes.
func (c Client) Follow(ctx context.Context, query url.Values, connected func(), handle func(codec.Raw) error) error {
	response, err := c.send(ctx, http.MethodGet, "/v1/events?"+query.Encode(), nil, "text/event-stream")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	connected()
	fields := map[string]string{}
	for lines := bufio.NewReader(response.Body); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return c.unreachable(err)
		}
		if name, value, isField := strings.Cut(strings.TrimSuffix(line, "\n"), ": "); isField {
			fields[name] = value
			continue
		}
		if fields["event"] == "problem" {
			return problemFrom(response, []byte(fields["data"]))
		}
		if fields["data"] != "" {
			if err := handle(codec.Raw(fields["data"])); err != nil {
				return err
			}
		}
		if fields["id"] != "" {
			query.Set("after", fields["id"])
		}
		clear(fields)
	}
}

func (c Client) send(ctx context.Context, method, path string, body []byte, accept string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.Token)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", accept)
	if c.IdempotencyKey != "" {
		request.Header.Set("Idempotency-Key", c.IdempotencyKey)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, c.unreachable(errors.Unwrap(err))
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response, nil
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body) // The status is enough without it.
	return nil, problemFrom(response, answer)
}

func problemFrom(response *http.Response, answer []byte) error {
	problem := &rest.Problem{Status: response.StatusCode, Detail: response.Request.URL.Path + " answered " + response.Status}
	_ = codec.DecodeStored(answer, problem) // A proxy's error page is not a problem document.
	return problem
}

func (c Client) unreachable(err error) error {
	return fmt.Errorf("%w at %s: %w", ErrUnreachable, c.URL, err)
}
