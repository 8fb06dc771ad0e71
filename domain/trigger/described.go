package trigger

import "time"

// Described is a trigger as its owner sees it.
type Described struct {
	Trigger
	URL      string    `json:"url,omitzero" doc:"Where the provider posts. A cron trigger has none."`
	Secret   string    `json:"secret,omitzero" doc:"Only in the answer to the request that had Parley make it."`
	NextTick time.Time `json:"next_tick,omitzero" doc:"For an active cron trigger."`
	Warning  string    `json:"warning,omitzero" doc:"Why its target would start nothing now."`
}
