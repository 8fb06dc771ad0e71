package handlers

import (
	"context"
	"time"
)

// clock has the precision of the views, so that a time compares the same in both.
func clock() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }

// pause sleeps, and reports false if ctx ended first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
