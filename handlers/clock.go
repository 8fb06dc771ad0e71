package handlers

import "time"

// clock has the precision of the views, so that a time compares the same in both.
func clock() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }
