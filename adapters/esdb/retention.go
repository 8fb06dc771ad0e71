package esdb

import (
	"context"
	"strconv"

	"github.com/EventStore/EventStore-Client-Go/v4/esdb"
	"github.com/google/uuid"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
)

// metadataPrefix begins the name of the stream that holds another's metadata.
const metadataPrefix = "$$"

// retain makes a stream's $maxAge the configured retention, once in a node's life.
func (l *Log) retain(ctx context.Context, stream event.Stream) error {
	if l.catalog.Of(stream).Lifespan != event.Aging || l.retained.Contains(stream) {
		return nil
	}
	// Setting metadata replaces it all, so what an operator put there is read first and kept.
	metadata, err := l.metadataOf(ctx, stream)
	if err != nil {
		return err
	}
	var maxAge codec.Raw
	if retention := l.catalog.Of(stream).Retention(l.retention); retention > 0 {
		maxAge = strconv.AppendInt(nil, max(1, int64(retention.Seconds())), 10)
	}
	if string(metadata["$maxAge"]) != string(maxAge) {
		delete(metadata, "$maxAge")
		if maxAge != nil {
			metadata["$maxAge"] = maxAge
		}
		if err := l.setMetadata(ctx, stream, metadata); err != nil {
			return err
		}
	}
	l.retained.Add(stream, struct{}{})
	return nil
}

// metadataOf does not use the client's own getter, which reads the oldest version.
func (l *Log) metadataOf(ctx context.Context, stream event.Stream) (map[string]codec.Raw, error) {
	metadata := map[string]codec.Raw{}
	latest, found, err := l.Last(ctx, metadataPrefix+stream)
	if err != nil || !found {
		return metadata, err
	}
	err = codec.DecodeStored(latest.Bytes, &metadata)
	return metadata, err
}

func (l *Log) setMetadata(ctx context.Context, stream event.Stream, metadata map[string]codec.Raw) error {
	data, err := codec.Encode(metadata)
	if err != nil {
		return err
	}
	document := esdb.EventData{EventID: uuid.New(), EventType: "$metadata", ContentType: esdb.ContentTypeJson, Data: data}
	_, err = l.write(ctx, func(ctx context.Context, client *esdb.Client) (*esdb.WriteResult, error) {
		return client.AppendToStream(ctx, string(metadataPrefix+stream), esdb.AppendToStreamOptions{}, document)
	})
	return err
}
