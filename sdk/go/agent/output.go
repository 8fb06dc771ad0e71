package agent

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/parley/parley/sdk/go/client"
)

const (
	// joinInterval is how long text waits for more, so that a token is not a write.
	joinInterval  = 100 * time.Millisecond
	maxWriteBytes = 30 << 10
	// maxOutputBytes is just past the server's limit for a call, so the server is the one that cuts the output short, and tells its readers.
	maxOutputBytes = 4<<20 + 2*utf8.UTFMax
	heldPause      = 500 * time.Millisecond
)

// ErrOutputFull is what Emit returns once the call's output has reached its limit. The function can go on without it.
var ErrOutputFull = errors.New("the call's output has reached its limit of size or of writes")

var errReturned = errors.New("the function has returned, so its output has ended")

// Emit adds text to the running call's output, which its caller and browsers can follow. It never waits, so call it for each token.
// All that was emitted is stored before the function's outcome. An error says that this text, and any after it, is left out.
func Emit(ctx context.Context, text string) error {
	out, ok := ctx.Value(outputInContext{}).(*output)
	if !ok {
		return errOutside
	}
	return out.add(text)
}

type outputInContext struct{}

// output joins what one attempt emits, and sends it in the background.
type output struct {
	run *run
	// start begins the sending. Most functions emit nothing, and so never need it.
	start func()

	mu      sync.Mutex
	pending []byte
	emitted int
	// refusal is why no more is taken.
	refusal error
	// more and ending wake the sender, which closes done. They are nil until it starts.
	more, ending, done chan struct{}
}

// withOutput lets a function emit. flush returns once all that it emitted is stored, or ctx has ended.
func (r *run) withOutput(ctx context.Context) (_ context.Context, flush func()) {
	out := &output{run: r}
	out.start = func() {
		out.more, out.ending, out.done = make(chan struct{}, 1), make(chan struct{}), make(chan struct{})
		go out.keepSending(ctx)
	}
	return context.WithValue(ctx, outputInContext{}, out), out.flush
}

func (o *output) add(text string) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.refusal != nil || text == "" {
		return o.refusal
	}
	if room := maxOutputBytes - o.emitted; len(text) > room {
		text, o.refusal = text[:room], ErrOutputFull
	}
	o.pending = append(o.pending, text...)
	o.emitted += len(text)
	if o.done == nil {
		o.start()
	}
	select {
	case o.more <- struct{}{}:
	default:
	}
	return o.refusal
}

func (o *output) flush() {
	o.mu.Lock()
	o.refusal = errReturned
	ending, done := o.ending, o.done
	o.mu.Unlock()
	if done != nil {
		close(ending)
		<-done
	}
}

func (o *output) keepSending(ctx context.Context) {
	defer close(o.done)
	err := o.sendUntilEnd(ctx)
	if err == nil {
		return
	}
	if ctx.Err() == nil {
		o.run.log.Warn("the rest of a call's output is left out", "call", o.run.CallID, "error", err)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.pending, o.refusal = nil, err
}

func (o *output) sendUntilEnd(ctx context.Context) (err error) {
	for offset, isLast := 0, false; !isLast; {
		select {
		case <-o.more:
		case <-o.ending:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		select {
		case <-time.After(joinInterval):
		case <-o.ending:
			isLast = true
		}
		if offset, err = o.send(ctx, offset, o.take(isLast)); err != nil {
			return err
		}
	}
	return nil
}

// take empties the buffer. A token may end in the middle of a character, whose start then waits for the rest.
func (o *output) take(isLast bool) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	end := len(o.pending)
	if start := lastRuneStart(o.pending, end-1); !isLast && !utf8.FullRune(o.pending[start:]) {
		end = start
	}
	text := string(o.pending[:end])
	o.pending = append([]byte(nil), o.pending[end:]...)
	return strings.ToValidUTF8(text, string(utf8.RuneError))
}

// lastRuneStart returns where the character that has that byte begins.
func lastRuneStart[T string | []byte](text T, at int) int {
	for at > 0 && !utf8.RuneStart(text[at]) {
		at--
	}
	return max(at, 0)
}

// send stores text through any outage or freeze, and returns the offset that follows it.
func (o *output) send(ctx context.Context, offset int, text string) (int, error) {
	for text != "" {
		end := len(text)
		if end > maxWriteBytes {
			end = lastRuneStart(text, maxWriteBytes)
		}
		receipt, err := o.run.api.WriteOutput(ctx, o.run.CallID, o.run.Attempt, offset, text[:end])
		switch {
		case err == nil && receipt.Truncated:
			return offset, ErrOutputFull
		case err == nil:
			offset, text = offset+end, text[end:]
		case !isOutage(err), !sleep(ctx, reconnectPause):
			return offset, err
		}
	}
	return offset, nil
}

// CallWithOutput is Call, and gives each item of the child's output to a function as it comes.
// A later run gets the same child, and its output from the start. An error from each ends the wait, and not the child.
func CallWithOutput[Out any](ctx context.Context, target string, input any, each func(client.Output) error) (result Out, err error) {
	r, ok := runOf(ctx)
	if !ok {
		return result, errOutside
	}
	r.yield()
	defer r.list(&r.children, branchOf(ctx))()
	request := r.asChild(ctx, client.Request{Target: target, Input: input})
	child, err := r.startChild(ctx, request)
	if err != nil {
		return result, errInCall(request, err)
	}
	for item, err := range r.api.Output(ctx, child.ID, "") {
		if err != nil {
			return result, errInCall(request, err)
		}
		if item.Type == client.OutputEnd {
			child.Status, child.Result, child.Error = item.Status, item.Result, item.Error
		} else if err := each(item); err != nil {
			return result, err
		}
	}
	if err := decodeChild(child, &result); err != nil {
		return result, errInCall(request, err)
	}
	return result, nil
}

// startChild returns as soon as the child is stored.
func (r *run) startChild(ctx context.Context, request client.Request) (client.Call, error) {
	key, err := r.callKey(ctx, request)
	if err != nil {
		return client.Call{}, err
	}
	return r.requestCall(client.WithKey(ctx, key), request, func(ctx context.Context, request client.Request) (client.Call, error) {
		child, err := r.api.Start(ctx, request)
		// The server's own wait for a request that is held would go on until the child had ended.
		if client.Code(err) == "held" && !sleep(ctx, heldPause) {
			return child, context.Cause(ctx)
		}
		return child, err
	})
}
