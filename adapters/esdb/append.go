package esdb

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/EventStore/EventStore-Client-Go/v4/esdb"
	"github.com/google/uuid"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/parley/parley/domain"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

// cutOffLimit is how often an append may be cut off while it is being sent
// before that counts as a refusal.
const cutOffLimit = 3

// The client gives a stream's actual revision only in the text of its error.
var actualRevision = regexp.MustCompile(`but got '(\d+)'`)

// Append implements handlers.Log.
//
// EventStoreDB takes an append for a repeat if it has the same ids at the same
// revision. So the ids are random for each call, which keeps two nodes from both
// winning with equal decisions, and stay the same across the call's attempts.
func (l *Log) Append(ctx context.Context, events []event.Event) (event.Position, error) {
	if err := event.CheckRun(events); err != nil {
		return event.Position{}, err
	}
	stream := events[0].Stream
	if err := l.retain(ctx, stream); err != nil {
		return event.Position{}, err
	}
	options := esdb.AppendToStreamOptions{ExpectedRevision: esdb.NoStream{}}
	if next := events[0].Revision; next > 0 {
		options.ExpectedRevision = esdb.Revision(uint64(next - 1))
	}
	batch, size := make([]esdb.EventData, len(events)), 0
	for i := range events {
		batch[i] = esdb.EventData{EventID: uuid.New(), EventType: eventType(events[i].Type), ContentType: esdb.ContentTypeJson, Data: events[i].Bytes}
		size += len(events[i].Bytes)
	}

	result, err := l.write(ctx, func(ctx context.Context, client *esdb.Client) (*esdb.WriteResult, error) {
		return client.AppendToStream(ctx, string(stream), options, batch...)
	})
	switch {
	case isCode(err, esdb.ErrorCodeWrongExpectedVersion):
		return event.Position{}, conflictOf(err)
	case status.Code(err) == codes.InvalidArgument, errors.Is(err, io.EOF) && size > defaultMaxAppendBytes/2:
		return event.Position{}, fault.TooLarge.New(
			"EventStoreDB refused an append of %d bytes; raise its MaxAppendSize (and MaxAppendEventSize) or lower --max-event-bytes", size).Because(err)
	case err != nil:
		return event.Position{}, err
	case result.CommitPosition == 0:
		// The answer to a repeat may have no position.
		return l.positionAt(ctx, events[len(events)-1].Ref())
	default:
		return event.Position{Commit: result.CommitPosition, Prepare: result.PreparePosition}, nil
	}
}

const defaultMaxAppendBytes = 1 << 20

// write repeats an append until its outcome is known or ctx ends.
func (l *Log) write(
	ctx context.Context, attempt func(context.Context, *esdb.Client) (*esdb.WriteResult, error),
) (*esdb.WriteResult, error) {
	for number, cutOffs := 0, 0; ; number++ {
		result, err := call(ctx, &l.connector, func(ctx context.Context, client *esdb.Client) (*esdb.WriteResult, error) {
			// Cancelling undoes nothing, and races with the client's reading of the
			// trailers. The client's own deadline ends the attempt.
			return attempt(context.WithoutCancel(ctx), client)
		})
		switch {
		case errors.Is(err, errNotSent):
			if number == 0 {
				return nil, err
			}
		case errors.Is(err, io.EOF):
			// The server stopped listening, and the client lost its reason. A read
			// brings out a broken connection or a change of leader; what is left is a refusal.
			if _, err := l.Head(ctx); err == nil {
				cutOffs++
			}
			if cutOffs == cutOffLimit {
				return nil, err
			}
		case !isPassing(err):
			return result, err
		}
		if pause(ctx, number) != nil {
			return nil, fmt.Errorf("the outcome of an append is unknown: %w", err)
		}
	}
}

func conflictOf(err error) error {
	var conflict event.ConflictError
	if match := actualRevision.FindStringSubmatch(err.Error()); match != nil {
		last, _ := strconv.ParseInt(match[1], 10, 64)
		conflict.Next = last + 1
	}
	return conflict
}

func (l *Log) positionAt(ctx context.Context, ref event.Ref) (event.Position, error) {
	records, err := l.Read(ctx, ref.Stream, ref.Revision, 1)
	if len(records) == 0 {
		return event.Position{}, errors.Join(fmt.Errorf("%s was written and cannot be read", ref), err)
	}
	return records[0].Position, nil
}

// eventType keeps a sender's type from passing as one of EventStoreDB's own, such as a link.
func eventType(cloudEventType string) string {
	if strings.HasPrefix(cloudEventType, "$") {
		return "_" + cloudEventType
	}
	return cloudEventType
}

// retain makes a stream's $maxAge the configured retention, once in a node's life.
func (l *Log) retain(ctx context.Context, stream event.Stream) error {
	if !domain.AgesOut(stream) || l.retained.Contains(stream) {
		return nil
	}
	// Setting metadata replaces it all, so what an operator put there is kept.
	// The client's own getter is of no use: it reads the oldest version.
	metadataStream, metadata := "$$"+stream, map[string]codec.Raw{}
	latest, found, err := l.Last(ctx, metadataStream)
	if found {
		err = codec.DecodeStored(latest.Bytes, &metadata)
	}
	if err != nil {
		return err
	}
	var maxAge codec.Raw
	if l.retention > 0 {
		maxAge = strconv.AppendInt(nil, max(1, int64(l.retention.Seconds())), 10)
	}
	if string(metadata["$maxAge"]) != string(maxAge) {
		if metadata["$maxAge"] = maxAge; maxAge == nil {
			delete(metadata, "$maxAge")
		}
		document := esdb.EventData{EventID: uuid.New(), EventType: "$metadata", ContentType: esdb.ContentTypeJson}
		if document.Data, err = codec.Encode(metadata); err != nil {
			return err
		}
		if _, err := l.write(ctx, func(ctx context.Context, client *esdb.Client) (*esdb.WriteResult, error) {
			return client.AppendToStream(ctx, string(metadataStream), esdb.AppendToStreamOptions{}, document)
		}); err != nil {
			return err
		}
	}
	l.retained.Add(stream, struct{}{})
	return nil
}
