package command

import (
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/internal/goroutines"
)

// Index finds what a request may have stored before, as revisions of its stream.
type Index interface {
	View
	UnderKey(stream event.Stream, actor event.Actor, key string) ([]int64, error)
	OfIdentity(stream event.Stream, source, id string) ([]int64, error)
}

// Writer is the right to append to any stream. Only the wiring holds it. A feature gets the Streams that are its own.
type Writer struct {
	node       *Node
	log        Log
	index      Index
	goroutines *goroutines.Pool
	// caches has a function for each cache of states that holds payloads, which empties it.
	caches []func()
}

// NewWriter returns the writer of a node.
func NewWriter(node *Node, log Log, index Index) *Writer {
	return &Writer{node: node, log: log, index: index, goroutines: goroutines.NewPool()}
}

// Forget has every state that holds payloads loaded again, as it must be after an erasure.
func (w *Writer) Forget() {
	for _, forget := range w.caches {
		forget()
	}
}

// Close waits for the commands in progress. Call it once.
func (w *Writer) Close() { w.goroutines.Close() }
