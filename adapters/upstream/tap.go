package upstream

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/time/rate"

	"github.com/parley/parley/domain/codec"
	rules "github.com/parley/parley/domain/gateway"
)

// A server may send so many messages that nobody has asked for.
const (
	unaskedPerSecond = 1000
	unaskedBurst     = 10_000
	// requestWeight is what a request counts as, since it takes memory until it is answered.
	requestWeight = 100
)

var (
	errClosed = errors.New("it closed the connection")
	errFlood  = fmt.Errorf("it sent more than %d messages a second that were not asked for", unaskedPerSecond)
)

// exchange is one request on its way through the SDK. It travels in the context.
type exchange struct {
	method string
	// cursor goes in place of the one that the SDK was given. It keeps a page of tools for each that it sees.
	cursor string
	// token names it in notifications of progress, which go to that channel.
	token    string
	progress chan codec.Raw

	result atomic.Pointer[codec.Raw]
	// sent says that the server may have acted on it.
	sent atomic.Bool
	// trouble is a better account of a failure than the SDK gives.
	trouble atomic.Pointer[error]
}

type (
	exchangeKey struct{}
	// greetingKey holds the exchange of the handshake, whose results the SDK needs itself.
	greetingKey struct{}
)

// exchangeOf returns one that nobody reads if the context has none.
func exchangeOf(ctx context.Context) *exchange {
	call, _ := ctx.Value(exchangeKey{}).(*exchange)
	greeting, _ := ctx.Value(greetingKey{}).(*exchange)
	return cmp.Or(call, greeting, new(exchange))
}

// tap sits between the SDK and a connection, and takes results as they were written. The SDK would
// turn their numbers into floats, drop the members that it does not know, and cache them across agents.
type tap struct {
	mcp.Connection
	// piped says that a write is all it takes to send a request.
	piped        bool
	toolsChanged func()
	unasked      *rate.Limiter

	mu    sync.Mutex
	open  map[jsonrpc.ID]*exchange
	ended error
}

// Connect implements mcp.Transport.
func (t *tap) Connect(context.Context) (mcp.Connection, error) { return t, nil }

// end keeps the first cause.
func (t *tap) end(cause error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if cause == nil || errors.Is(cause, io.EOF) || errors.Is(cause, syscall.EPIPE) {
		cause = errClosed
	}
	t.ended = cmp.Or(t.ended, cause)
}

func (t *tap) err() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.ended
}

func (t *tap) Write(ctx context.Context, message jsonrpc.Message) error {
	if x, tapped := ctx.Value(exchangeKey{}).(*exchange); tapped {
		ctx, message = t.note(ctx, x, message)
	}
	if !t.piped {
		return t.Connection.Write(ctx, message)
	}
	// A pipe that is full heeds no context.
	written := make(chan error, 1)
	go func() { written <- t.Connection.Write(ctx, message) }()
	select {
	case err := <-written:
		if err != nil && ctx.Err() == nil {
			t.end(err)
		}
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// note has the answer to a request go to its exchange.
func (t *tap) note(ctx context.Context, x *exchange, message jsonrpc.Message) (context.Context, jsonrpc.Message) {
	request, isRequest := message.(*jsonrpc.Request)
	if !isRequest || request.Method != x.method {
		// What the SDK sends by itself on the way, such as a cancellation or a list of tools, says nothing of the request.
		x = new(exchange)
		ctx = context.WithValue(ctx, exchangeKey{}, x)
	}
	if !isRequest || !request.IsCall() {
		return ctx, message
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.open[request.ID] = x
	context.AfterFunc(ctx, func() { t.take(request.ID) })
	if t.piped {
		x.sent.Store(true)
	}
	if x.cursor != "" {
		params := codec.ObjectOf(codec.Raw(request.Params)).With("cursor", codec.Quote(x.cursor)).Encode()
		return ctx, &jsonrpc.Request{ID: request.ID, Method: request.Method, Params: []byte(params)}
	}
	return ctx, message
}

func (t *tap) take(id jsonrpc.ID) *exchange {
	t.mu.Lock()
	defer t.mu.Unlock()
	defer delete(t.open, id)
	return t.open[id]
}

func (t *tap) Read(ctx context.Context) (jsonrpc.Message, error) {
	for {
		message, err := t.Connection.Read(ctx)
		if response, isResponse := message.(*jsonrpc.Response); isResponse {
			if x := t.take(response.ID); x != nil {
				keep(x, response)
				return response, nil
			}
		}
		if err == nil && !t.unasked.Allow() {
			err = errFlood
		}
		if err != nil {
			t.end(err)
			return nil, err
		}
		notification, isRequest := message.(*jsonrpc.Request)
		switch {
		case !isRequest:
			return message, nil
		case !notification.IsCall():
			t.notice(notification)
		case t.unasked.AllowN(time.Now(), requestWeight):
			// The SDK answers a ping and refuses the rest, for which it need not hold their parameters.
			return &jsonrpc.Request{ID: notification.ID, Method: fmt.Sprintf("%.100s", notification.Method)}, nil
		}
	}
}

// keep leaves the SDK only what it needs, which is the tools whose arguments go in headers too.
func keep(x *exchange, response *jsonrpc.Response) {
	if response.Error != nil {
		return
	}
	result := codec.Raw(response.Result)
	x.result.Store(&result)
	response.Result = []byte("{}")
	if x.method != rules.ListTools || !bytes.Contains(result, []byte(`"x-mcp-header"`)) {
		return
	}
	if tools := codec.ObjectOf(result).Get("tools"); tools != nil {
		response.Result = []byte(codec.Object{{Name: "tools", Value: tools}}.Encode())
	}
}

func (t *tap) notice(notification *jsonrpc.Request) {
	const maxProgressBytes = 16 << 10
	if notification.Method == "notifications/tools/list_changed" {
		t.toolsChanged()
	}
	if notification.Method != "notifications/progress" || len(notification.Params) > maxProgressBytes {
		return
	}
	progress := codec.ObjectOf(codec.Raw(notification.Params))
	token := progress.Text("progressToken")
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, x := range t.open {
		if x.token == token && token != "" {
			select {
			case x.progress <- progress.Without("progressToken", "_meta").Encode():
			default: // Its client is slow, and must not hold up the others.
			}
		}
	}
}
