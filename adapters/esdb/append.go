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

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

// defaultMaxAppendBytes is EventStoreDB's default for MaxAppendSize.
const defaultMaxAppendBytes = 1 << 20

// The client gives a stream's actual revision only in the text of its error.
var actualRevision = regexp.MustCompile(`but got '(\d+)'`)

// Append implements command.Log.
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
	batch := make([]esdb.EventData, len(events))
	size := 0
	for i := range events {
		batch[i] = esdb.EventData{EventID: uuid.New(), EventType: eventType(events[i].Type), ContentType: esdb.ContentTypeJson, Data: events[i].Stored()}
		size += len(events[i].Stored())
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
