// Package erasable is a log whose payloads can be erased. It wraps another, encrypts
// each payload on its way in, decrypts it on its way out, and keeps the keys in that same log.
package erasable

import (
	"context"
	"errors"
	"slices"

	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers/command"
)

// Log implements command.Log.
type Log struct {
	*Keys
	supply supply
}

// Wrap returns the log that the keys are in, with its payloads encrypted.
func Wrap(keys *Keys) *Log {
	return &Log{Keys: keys, supply: supply{turn: make(chan struct{}, 1)}}
}

// Append implements command.Log. Each attempt takes new keys, so that none encrypts two things.
func (l *Log) Append(ctx context.Context, events []event.Event) (event.Position, error) {
	if len(events) == 0 || erasure.KindOf(events[0].Stream) == "" {
		return l.store.Append(ctx, events)
	}
	events = slices.Clone(events)
	for i := range events {
		if err := l.encrypt(ctx, &events[i]); err != nil {
			return event.Position{}, err
		}
	}
	return l.store.Append(ctx, events)
}

func (l *Log) encrypt(ctx context.Context, e *event.Event) error {
	payload, err := erasure.PayloadOf(e, l.Lookup.Key)
	if err != nil || payload.IsEmpty() {
		return err
	}
	id, key, err := l.takeKey(ctx)
	if err != nil {
		return err
	}
	e.Encrypted, err = payload.Encrypt(id, key)
	return err
}

// Read implements command.Log.
func (l *Log) Read(ctx context.Context, stream event.Stream, from int64, limit int) ([]event.Record, error) {
	records, err := l.store.Read(ctx, stream, from, limit)
	if err != nil {
		return nil, err
	}
	return l.decryptAll(ctx, records)
}

// Last implements command.Log.
func (l *Log) Last(ctx context.Context, stream event.Stream) (event.Record, bool, error) {
	record, found, err := l.store.Last(ctx, stream)
	if err != nil || !found {
		return record, false, err
	}
	record, err = l.Decrypt(ctx, record)
	return record, err == nil, err
}

// Head implements command.Log.
func (l *Log) Head(ctx context.Context) (event.Position, error) { return l.store.Head(ctx) }

// Follow implements command.Log.
func (l *Log) Follow(ctx context.Context, after event.Position, handle func([]event.Record) error) error {
	return l.store.Follow(ctx, after, func(records []event.Record) error {
		records, err := l.decryptAll(ctx, records)
		if err != nil {
			return err
		}
		return handle(records)
	})
}

// decryptAll leaves the records as they are, since other followers may share them.
func (k *Keys) decryptAll(ctx context.Context, records []event.Record) (plain []event.Record, err error) {
	plain = make([]event.Record, len(records))
	for i, record := range records {
		if plain[i], err = k.Decrypt(ctx, record); err != nil {
			return nil, err
		}
	}
	return plain, nil
}

// Decrypt returns a stored record as its readers see it. One that is damaged gets
// no Bytes, and so fails to decode as any damaged event does: it stops nothing else.
func (k *Keys) Decrypt(ctx context.Context, record event.Record) (event.Record, error) {
	encrypted, ok := erasure.Parse(record.Bytes)
	if !ok {
		return record, nil
	}
	key, err := k.Key(ctx, encrypted.KeyID)
	if err != nil && !errors.Is(err, erasure.ErrNoSuchKey) {
		return event.Record{}, command.LogError(err)
	}
	record.Encrypted, record.Bytes = record.Bytes, nil
	if err != nil || key.IsDestroyed() {
		// It may remember the event as it was.
		record.Shared = nil
	}
	if record.Shared != nil && record.Shared.Sealed != nil {
		record.Bytes = record.Shared.Sealed.Bytes
		return record, nil
	}
	if err == nil {
		record.Bytes, err = encrypted.Decrypt(key)
	}
	if err != nil {
		k.logger.Error().Err(err).Stringer("event", record.Ref).Msg("an event cannot be decrypted")
	}
	return record, nil
}
