package handlers

import (
	"iter"

	"github.com/parley/parley/projections"
)

// Page is part of a list.
type Page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitzero" doc:"Pass it as after to get the next page. Absent on the last."`
}

// Paging asks for a page.
type Paging struct {
	After string
	Limit int
}

// paginate takes one page from items that are in order of their cursors.
func paginate[T any](items iter.Seq[T], limit int, cursor func(T) string) Page[T] {
	page := Page[T]{Items: []T{}}
	for item := range items {
		if len(page.Items) == limit {
			page.Next = cursor(page.Items[limit-1])
			break
		}
		page.Items = append(page.Items, item)
	}
	return page
}

// pageOf turns part of a view into a page.
func pageOf[T any](part projections.Part[T], cursor func(T) string) Page[T] {
	page := Page[T]{Items: part.Items}
	if part.More {
		page.Next = cursor(part.Items[len(part.Items)-1])
	}
	return page
}
