package pebble

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/parley/parley/domain/event"
)

// The layout, with numbers in 8 big-endian bytes:
//
//	e <number>               -> <revision> <stream> 0x00 <event>
//	s <stream> 0x00 <revision> -> <number>
//	d <number>               -> nothing; the event was dropped, and a file may still hold it
//	mesh                     -> the mesh's name
//	unfinished               -> the job that was begun and has not ended; absent or empty if there is none
//
// Events are numbered from 1 in the order of the log.
const (
	eventPrefix   = 'e'
	streamPrefix  = 's'
	droppedPrefix = 'd'
	meshKey       = "mesh"
	unfinishedKey = "unfinished"
	numberBytes   = 8
)

var errDamaged = errors.New("a record of the log is damaged")

func eventKey(number uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte{eventPrefix}, number)
}

func streamKey(stream event.Stream, revision int64) []byte {
	key := make([]byte, 0, len(stream)+2+numberBytes)
	key = append(key, streamPrefix)
	key = append(key, stream...)
	key = append(key, 0)
	return binary.BigEndian.AppendUint64(key, uint64(revision))
}

// trailingNumber reads the number that ends a key or a value.
func trailingNumber(b []byte) uint64 { return binary.BigEndian.Uint64(b[len(b)-numberBytes:]) }

func appendEventValue(value []byte, e *event.Event) []byte {
	value = binary.BigEndian.AppendUint64(value, uint64(e.Revision))
	value = append(value, e.Stream...)
	value = append(value, 0)
	return append(value, e.Stored()...)
}

// recordOf copies what it keeps, since Pebble reuses value.
func recordOf(number uint64, value []byte) (event.Record, error) {
	if len(value) < numberBytes {
		return event.Record{}, errDamaged
	}
	stream, stored, ok := bytes.Cut(value[numberBytes:], []byte{0})
	if !ok {
		return event.Record{}, errDamaged
	}
	return event.Record{
		Ref:      event.Ref{Stream: event.Stream(stream), Revision: int64(binary.BigEndian.Uint64(value))},
		Position: positionOf(number),
		Bytes:    bytes.Clone(stored),
	}, nil
}

func positionOf(number uint64) event.Position { return event.Position{Commit: number, Prepare: number} }

// setEvent stores an event under its number, and that number under its place in its stream.
func setEvent(batch *pebble.Batch, number uint64, ref event.Ref, value []byte) error {
	key := eventKey(number)
	if err := batch.Set(key, value, nil); err != nil {
		return err
	}
	return batch.Set(streamKey(ref.Stream, ref.Revision), key[1:], nil)
}
