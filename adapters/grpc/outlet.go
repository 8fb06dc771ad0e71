package grpc

import (
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/parley/parley/adapters/edge"
	"github.com/parley/parley/internal/joined"
)

// outlet is the ResponseWriter of a stream. It sends many messages with one flush, and resets the stream if the client stops reading.
type outlet struct {
	http.ResponseWriter
	control *http.ResponseController
	joined  *joined.Writer

	mu sync.Mutex
	// cutoff, once set, is the deadline of all that is left to write.
	cutoff time.Time
}

func newOutlet(w http.ResponseWriter) *outlet {
	// REST's writer would take all that a stream ever sends for one large answer, and leave a deadline running.
	if wrapper, isWrapped := w.(interface{ Unwrap() http.ResponseWriter }); isWrapped {
		w = wrapper.Unwrap()
	}
	o := &outlet{ResponseWriter: w, control: http.NewResponseController(w)}
	o.joined = joined.NewWriter(writerFunc(o.send))
	return o
}

// Write takes a large message a little at a time, so that it is not copied whole.
func (o *outlet) Write(data []byte) (total int, err error) {
	for chunk := range slices.Chunk(data, edge.SmallBody) {
		n, err := o.joined.Write(chunk)
		total += n
		if err != nil {
			return total, err
		}
	}
	return total, nil
}

// Flush has nothing to do, since what is written is sent as soon as it can be.
func (o *outlet) Flush() {}

// begin sends the headers, which tells the client that it has been let in.
func (o *outlet) begin() error {
	_, err := o.send(nil)
	return err
}

func (o *outlet) send(data []byte) (int, error) {
	o.setDeadline(time.Now().Add(edge.SilenceTimeout))
	// On HTTP/2 a deadline resets the stream even if nothing is being written.
	defer o.setDeadline(time.Time{})
	n, err := o.ResponseWriter.Write(data)
	if err != nil {
		return n, err
	}
	return n, o.control.Flush()
}

func (o *outlet) setDeadline(deadline time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.cutoff.IsZero() {
		_ = o.control.SetWriteDeadline(deadline) // HTTP/2 always can.
	}
}

// cutOffAfter resets the stream after that long, however well it is being read.
func (o *outlet) cutOffAfter(linger time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.cutoff = time.Now().Add(linger)
	_ = o.control.SetWriteDeadline(o.cutoff) // HTTP/2 always can.
}

type writerFunc func([]byte) (int, error)

func (write writerFunc) Write(data []byte) (int, error) { return write(data) }
