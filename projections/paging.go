package projections

import (
	"context"
	"database/sql"
	"math"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

// PageBytes ends a page early. A page always has room for one item.
const PageBytes = 4 << 20

// Part is the first rows of a query.
type Part[T any] struct {
	Items []T
	// More says that it stops short of the last row.
	More bool
}

// part reads up to limit rows. scan fills an item, and returns its size if that can be large.
func part[T any](ctx context.Context, from preparer, limit int, query string, args []any, scan func(*sql.Rows, *T) (int, error)) (Part[T], error) {
	p, total := Part[T]{Items: []T{}}, 0
	err := each(ctx, from, query, args, func(rows *sql.Rows) error {
		if p.More = len(p.Items) == limit || total >= PageBytes; p.More {
			return errEnough
		}
		p.Items = append(p.Items, *new(T))
		size, err := scan(rows, &p.Items[len(p.Items)-1])
		total += size
		return err
	})
	return p, err
}

// Entry is a stored event and its place.
type Entry struct {
	// Seq orders entries. It means nothing outside these views.
	Seq  int64
	Ref  event.Ref
	Body codec.Raw
}

// entries runs a query for seq, stream, revision and body.
func entries(ctx context.Context, from preparer, limit int, query string, args ...any) (Part[Entry], error) {
	return part(ctx, from, limit, query, args, func(rows *sql.Rows, entry *Entry) (int, error) {
		err := rows.Scan(&entry.Seq, (*string)(&entry.Ref.Stream), &entry.Ref.Revision, (*[]byte)(&entry.Body))
		return len(entry.Body), err
	})
}

// newest lists, newest first, the JSON states of those rows of a table that meet a condition.
func newest[T any](ctx context.Context, v *Views, table, after string, limit int, condition string, args ...any) (Part[T], error) {
	start, err := v.placeOf(ctx, table, after)
	if err != nil {
		return Part[T]{}, err
	}
	return part(ctx, v.searches, limit, `SELECT state, octet_length(state) FROM `+table+` WHERE `+condition+` AND seq < ? ORDER BY seq DESC`,
		append(args, start), func(rows *sql.Rows, item *T) (size int, err error) {
			err = rows.Scan(asJSON{item}, &size)
			return size, err
		})
}

// placeOf returns the seq below which a list that is newest first goes on.
func (v *Views) placeOf(ctx context.Context, table, after string) (seq int64, err error) {
	if after == "" {
		return math.MaxInt64, nil
	}
	found, err := one(ctx, v.lookups, `SELECT seq FROM `+table+` WHERE id = ?`, []any{after}, &seq)
	if err == nil && !found {
		err = fault.InvalidCursor.At("after", "%.200q is not the next of an earlier page", after)
	}
	return seq, err
}
