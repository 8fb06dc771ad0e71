package upstream

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/time/rate"

	"github.com/parley/parley/adapters/supervisor"
	"github.com/parley/parley/domain/codec"
	rules "github.com/parley/parley/domain/gateway"
	"github.com/parley/parley/handlers/gateway"
)

const (
	progressBacklog = 64
	// idempotencyKeyMeta is the member of _meta that has an action's idempotency key.
	idempotencyKeyMeta = "parley/idempotencyKey"
)

// session implements gateway.Session.
type session struct {
	tap    *tap
	client *mcp.ClientSession
	// process is nil for a URL.
	process  *supervisor.Process
	protocol atomic.Pointer[string]
}

func newSession(target gateway.Target) *session {
	s := &session{tap: &tap{
		piped: target.URL == "", toolsChanged: target.ToolsChanged, unasked: rate.NewLimiter(unaskedPerSecond, unaskedBurst), open: map[jsonrpc.ID]*exchange{},
	}}
	s.protocol.Store(new(""))
	return s
}

func (s *session) Protocol() string { return *s.protocol.Load() }

func (s *session) Serves(method string) bool {
	can := s.client.InitializeResult().Capabilities
	if can == nil {
		return false
	}
	kind, _, _ := strings.Cut(method, "/")
	return map[string]bool{"tools": can.Tools != nil, "resources": can.Resources != nil, "prompts": can.Prompts != nil, "completion": can.Completions != nil}[kind]
}

func (s *session) Ended() bool { return s.tap.err() != nil }

func (s *session) Ending() error {
	cause := s.tap.err()
	ending := &gateway.Ending{Cause: cause.Error()}
	if s.process == nil {
		return ending
	}
	if _, isJSON := errors.AsType[*json.SyntaxError](cause); isJSON {
		ending.Cause = "it wrote what is not JSON: " + ending.Cause
	}
	// The SDK does not export this error.
	if strings.Contains(ending.Cause, "maximum line length") {
		ending.Cause = "one of its answers, to this request or another, was over the limit (--max-event-bytes), which ended its session"
	}
	if errors.Is(cause, errClosed) {
		ending.Cause = cmp.Or(s.process.Exit(), cause).Error()
	}
	ending.Stderr = s.process.Stderr()
	return ending
}

func (s *session) Close() {
	s.tap.end(errors.New("Parley closed the connection")) //nolint:staticcheck // It is a name.
	if s.process != nil {
		s.process.Stop()
	}
	if s.tap.Connection != nil {
		_ = s.tap.Close() // The server may be gone already.
	}
}

func (s *session) Tools(ctx context.Context) (tools []codec.Raw, _ error) {
	params, cursor, size := codec.Object{}, "", 0
	for pages := 0; s.Serves(rules.ListTools) && len(tools) <= rules.MaxTools && size <= rules.MaxToolBytes; pages++ {
		if pages > rules.MaxTools {
			return nil, errors.New("its list of tools has no end")
		}
		result, err := s.exchange(ctx, &exchange{method: rules.ListTools, cursor: cursor}, gateway.Message{Method: rules.ListTools, Params: params.Encode()})
		if err != nil {
			return nil, err
		}
		var page struct {
			Tools []codec.Raw `json:"tools"`
			Next  string      `json:"nextCursor"`
		}
		if err := codec.DecodeKnown(result, &page); err != nil {
			return nil, fmt.Errorf("its list of tools is not one: %w", err)
		}
		for _, tool := range page.Tools {
			tools, size = append(tools, tool), size+len(tool)
		}
		if page.Next == "" {
			break
		}
		params, cursor = params.With("cursor", codec.Quote(strconv.Itoa(pages))), page.Next
	}
	return tools, nil
}

func (s *session) Send(ctx context.Context, m gateway.Message) (codec.Raw, error) {
	return s.exchange(ctx, &exchange{method: m.Method}, m)
}

func (s *session) exchange(ctx context.Context, x *exchange, m gateway.Message) (codec.Raw, error) {
	ctx, cancel := context.WithCancel(context.WithValue(ctx, exchangeKey{}, x))
	defer cancel()
	meta := mcp.Meta{}
	if m.IdempotencyKey != "" {
		meta[idempotencyKeyMeta] = m.IdempotencyKey
	}
	if m.Capabilities != nil && s.Protocol() >= rules.StatelessSince {
		meta[mcp.MetaKeyClientCapabilities] = json.RawMessage(m.Capabilities)
	}
	request := func() error { return s.request(ctx, m, meta) }
	if m.Progress != nil {
		x.token, x.progress = rand.Text(), make(chan codec.Raw, progressBacklog)
		meta["progressToken"] = x.token
		request = withProgress(request, x.progress, m.Progress)
	}
	if err := request(); x.result.Load() == nil {
		err = s.explain(ctx, x, cmp.Or(err, errors.New("it gave no result")))
		if !x.sent.Load() {
			err = fmt.Errorf("%w; %w", err, gateway.ErrUnsent)
		}
		return nil, err
	}
	result := *x.result.Load()
	if result.Kind() != '{' {
		return nil, errors.New("its result is not a JSON object")
	}
	return mended(result)
}

// mended replaces half a surrogate pair, which JavaScript writes when it has cut a string.
func mended(value codec.Raw) (codec.Raw, error) {
	if value == nil || value.IsValid() {
		return value, nil
	}
	value = value.Clone()
	if err := value.Format(jsontext.AllowInvalidUTF8(true)); err != nil {
		return nil, fmt.Errorf("its answer is not valid JSON: %w", err)
	}
	return value, nil
}

// withProgress has the caller's own goroutine pass progress on, all of it before the result.
func withProgress(request func() error, progress <-chan codec.Raw, tell func(codec.Raw)) func() error {
	return func() error {
		done := make(chan error, 1)
		go func() { done <- request() }()
		for {
			select {
			case next := <-progress:
				tell(next)
			case err := <-done:
				for range len(progress) {
					tell(<-progress)
				}
				return err
			}
		}
	}
}

// explain finds the first cause of a request's failure.
func (s *session) explain(ctx context.Context, x *exchange, err error) error {
	refusal, answered := errors.AsType[*jsonrpc.Error](err)
	switch trouble := x.trouble.Load(); {
	case trouble != nil && ctx.Err() == nil:
		return *trouble
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case s.Ended():
		return s.Ending()
	// The error that has ended a connection is given to all its requests, and is the answer to none of them.
	case answered && !errors.Is(refusal, errRejected) && !errors.Is(err, mcp.ErrConnectionClosed):
		data, _ := mended(codec.Raw(refusal.Data)) // Data that is not valid is left out.
		return &gateway.ServerError{Code: refusal.Code, Message: refusal.Message, Data: data}
	default:
		return errors.New(err.Error())
	}
}

// errRejected has the code with which the SDK marks a failure of its own transport.
var errRejected = &jsonrpc.Error{Code: -32005}
