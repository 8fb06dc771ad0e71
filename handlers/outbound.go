package handlers

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/notice"
)

// Poster sends signed webhooks.
type Poster interface {
	// Check refuses a URL that Post is sure to refuse.
	Check(url string) error
	// Post returns an error only if there was no whole reply.
	Post(context.Context, Post) (Reply, error)
}

// Post is one stored event on its way to a URL.
type Post struct {
	URL, Secret string
	Event       event.Event
	// Rendering, if it has a body, is sent in place of the signed event.
	Rendering
	// MaxReply is how many bytes of the reply to read.
	MaxReply int
}

// Rendering is JSON in the form that some receiver needs, with any headers that prove it.
type Rendering struct {
	Body    []byte
	Headers map[string]string
}

// Renderer makes a Rendering of an event.
type Renderer func(e event.Event, secret string, now time.Time) (Rendering, error)

// Reply is what the receiver of a Post said.
type Reply struct {
	Status int
	Body   []byte
}

// A Poster's error wraps one of these if nothing was sent.
var (
	ErrRefusedAddress = errors.New("this server may not connect to that address")
	ErrUnreachable    = errors.New("could not connect")
)

func (a *App) checkURL(field, url string) error {
	if err := a.config.Poster.Check(url); err != nil {
		return fault.InvalidField.At(field, "%s", err)
	}
	return nil
}

func (a *App) postTo(ctx context.Context, to notice.Recipient, e event.Event, maxReply int) (Reply, error) {
	secret, err := a.config.MasterKey.Open(to.Secret)
	if err != nil {
		return Reply{}, err
	}
	return a.config.Poster.Post(ctx, Post{URL: to.URL, Secret: secret, Event: e, MaxReply: maxReply})
}

// reasonOf is an error as one short line that an event can hold.
func reasonOf(err error) string {
	line, _, _ := strings.Cut(strings.ToValidUTF8(err.Error(), "?"), "\n")
	return fmt.Sprintf("%.500s", line)
}
