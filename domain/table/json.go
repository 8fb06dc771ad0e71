package table

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	iradix "github.com/hashicorp/go-immutable-radix/v2"
)

// Saved is a table as a snapshot has it. It is in order of key, which makes it quick to restore.
type Saved[V any] []savedEntry[V]

type savedEntry[V any] struct {
	Key   string
	Value V
}

// Save converts each value to the form in which it is saved.
func Save[V, S any](t Table[V], convert func(V) S) Saved[S] {
	saved := make(Saved[S], 0, t.Len())
	for key, value := range t.All() {
		saved = append(saved, savedEntry[S]{key, convert(value)})
	}
	return saved
}

// Restore undoes Save.
func Restore[S, V any](saved Saved[S], convert func(S) V) Table[V] {
	building := iradix.New[any]().Txn()
	for _, entry := range saved {
		building.Insert([]byte(entry.Key), convert(entry.Value))
	}
	return Table[V]{building.Commit()}
}

func same[V any](value V) V { return value }

// MarshalJSONTo saves the table with its values as they are.
func (t Table[V]) MarshalJSONTo(out *jsontext.Encoder) error {
	return json.MarshalEncode(out, Save(t, same))
}

// UnmarshalJSONFrom reads what MarshalJSONTo wrote.
func (t *Table[V]) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	var saved Saved[V]
	err := json.UnmarshalDecode(in, &saved)
	*t = Restore(saved, same)
	return err
}
