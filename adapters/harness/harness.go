// Package harness hands a task to a coding agent over the Agent Client Protocol, on behalf of one attempt at a call.
//
// The coding agent gets no credential. It reaches its model and the gateway through a server on loopback, which
// meters the one and cites the call to the other. Each permission that it asks for is an action of that call.
package harness

import (
	"bufio"
	"context"
	"errors"
	"io"
	"sync"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/sdk/go/client"
)

const maxRequestBytes = 4 << 20

// Result is a coding agent's answer, and what it took.
type Result struct {
	Answer    codec.Raw `json:"answer"`
	SessionID string    `json:"session_id"`
	totals
}

// event is one line for the SDK. It has one member, and the last has the result or the error.
type event struct {
	Output string `json:"output,omitzero"`
	// Waiting says whether nothing goes on but a wait for a person.
	Waiting *bool           `json:"waiting,omitzero"`
	Result  *Result         `json:"result,omitzero"`
	Error   *client.Failure `json:"error,omitzero"`
}

// events writes the lines for the SDK.
type events struct {
	mu  sync.Mutex
	out io.Writer
}

func (e *events) send(line event) {
	e.mu.Lock()
	defer e.mu.Unlock()
	_ = codec.WriteLine(e.out, line) // An SDK that has gone has closed the input too.
}

// Serve is an SDK's side of it: one line of JSON comes in with the request, and lines of JSON go out.
// The work stops when the input ends, as it does however the SDK's process ends.
func Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, maxRequestBytes)
	if !lines.Scan() && lines.Err() == nil {
		return errors.New("this is for the SDKs, which write a request to its input")
	}
	sdk := &events{out: out}
	if lines.Err() != nil {
		sdk.send(event{Error: failure(codeSetup, "the task and its schema cannot be read in %d bytes: %v", maxRequestBytes, lines.Err())})
		return nil
	}
	asked, err := parseRequest(lines.Bytes())
	if err != nil {
		sdk.send(event{Error: failure(codeSetup, "%v", err)})
		return nil
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		_, _ = io.Copy(io.Discard, in) // An error ends the input as well.
		stop()
	}()
	result, err := perform(ctx, asked, sdk)
	if err != nil {
		sdk.send(event{Error: failureOf(err)})
		return nil
	}
	sdk.send(event{Result: &result})
	return nil
}
