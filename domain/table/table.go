// Package table is the immutable, ordered map that aggregate states are made
// of. Old states stay valid, so readers need no lock and a failed append needs
// no undo.
package table

import (
	"iter"

	iradix "github.com/hashicorp/go-immutable-radix/v2"
)

// Table maps strings to values. The zero value is empty.
type Table[V any] struct {
	// tree is not generic in V. The compiler would build all its methods for each V again in
	// every package that can reach a state, which would take most of a build's time.
	tree *iradix.Tree[any]
}

// Get returns the value under key.
func (t Table[V]) Get(key string) (value V, ok bool) {
	if t.tree == nil {
		return value, false
	}
	stored, ok := t.tree.Get([]byte(key))
	return typed[V](stored), ok
}

// typed gives the zero V for nil.
func typed[V any](stored any) V {
	value, _ := stored.(V)
	return value
}

// With returns a table that has value under key.
func (t Table[V]) With(key string, value V) Table[V] {
	if t.tree == nil {
		t.tree = iradix.New[any]()
	}
	t.tree, _, _ = t.tree.Insert([]byte(key), value)
	return t
}

// Without returns a table that has nothing under key.
func (t Table[V]) Without(key string) Table[V] {
	if _, has := t.Get(key); has {
		t.tree, _, _ = t.tree.Delete([]byte(key))
	}
	return t
}

// After yields the values whose keys sort after key, in order.
func (t Table[V]) After(key string) iter.Seq[V] {
	return func(yield func(V) bool) {
		if t.tree == nil {
			return
		}
		entries := t.tree.Root().Iterator()
		entries.SeekLowerBound([]byte(key + "\x00"))
		for {
			if _, value, ok := entries.Next(); !ok || !yield(typed[V](value)) {
				return
			}
		}
	}
}

// Under yields the values whose keys have a prefix, in order.
func (t Table[V]) Under(prefix string) iter.Seq[V] {
	return func(yield func(V) bool) {
		if t.tree != nil {
			t.tree.Root().WalkPrefix([]byte(prefix), func(_ []byte, value any) bool { return !yield(typed[V](value)) })
		}
	}
}

// Len counts the keys.
func (t Table[V]) Len() int {
	if t.tree == nil {
		return 0
	}
	return t.tree.Len()
}

// All yields every key and its value, in order.
func (t Table[V]) All() iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		if t.tree != nil {
			t.tree.Root().Walk(func(key []byte, value any) bool { return !yield(string(key), typed[V](value)) })
		}
	}
}
