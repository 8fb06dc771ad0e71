package esdb

import (
	"context"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers/command"
)

// The mark is metadata of a stream that has no events, so that no follower of the mesh sees it.
const (
	markedStream  = "log"
	unfinishedKey = "unfinished"
)

// Unfinished implements command.Store.
func (l *Log) Unfinished(ctx context.Context) (job command.Job, _ error) {
	metadata, err := l.metadataOf(ctx, event.Stream(l.prefix+markedStream))
	if err != nil || metadata[unfinishedKey] == nil {
		return command.NoJob, err
	}
	err = codec.DecodeStored(metadata[unfinishedKey], &job)
	return job, err
}

// SetUnfinished implements command.Store.
func (l *Log) SetUnfinished(ctx context.Context, job command.Job) error {
	encoded, err := codec.Encode(job)
	if err != nil {
		return err
	}
	return l.setMetadata(ctx, event.Stream(l.prefix+markedStream), map[string]codec.Raw{unfinishedKey: encoded})
}
