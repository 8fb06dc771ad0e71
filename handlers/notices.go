package handlers

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/notice"
	"github.com/parley/parley/projections"
)

const noticePatience = 15 * time.Second

func (a *App) startNotices(ctx context.Context, c *crew) error {
	due, err := a.views.DueNotices(ctx, clock(), c.fullLanes(), sweepPage)
	for _, next := range due {
		c.start(next.Host, next.NoticeID, func() error { return a.sendNotice(ctx, next) })
	}
	return err
}

// sendNotice makes one attempt at telling a webhook of an event, and records how it went.
func (a *App) sendNotice(ctx context.Context, due projections.DueNotice) error {
	if state, err := a.notices.state(ctx, due.NoticeID); err != nil || !state.Awaits(due.Attempt) {
		return err
	}
	e, err := a.read(ctx, due.Event)
	if err != nil {
		return err
	}
	posting, stop := context.WithTimeout(ctx, noticePatience)
	defer stop()
	var (
		reply   Reply
		failure error
	)
	if due.Channel == "" {
		reply, failure = a.postTo(posting, due.Recipient, e, 0)
	} else {
		reply, failure = a.postToChannel(posting, due.Channel, e)
	}
	var reason string
	if failure != nil {
		reason = reasonOf(failure)
	} else if reply.Status/100 != 2 {
		reason = fmt.Sprintf("the webhook answered %d", reply.Status)
	}
	final := errors.Is(failure, ErrRefusedAddress) || reply.Status == http.StatusGone
	_, err = a.notices.execute(ctx, due.NoticeID, command[notice.Notice]{by: system, cause: e.AsCause(),
		decide: func(t *turn[notice.Notice]) ([]event.Fact, error) {
			return t.state.Record(due.Attempt, reason, final, t.now), nil
		}})
	return err
}
