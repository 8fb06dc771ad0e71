package snowflake

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/cenkalti/backoff/v7"

	"github.com/parley/parley/packages/warehouse/database"
)

const (
	maxTries = 6
	// spareBytes is what is read of a response beyond a query's limit, for its description and for how it writes values.
	spareBytes = 4 << 20

	// timedOut is the code of a statement that reached its own timeout or the warehouse's. A request for its status has no 408 to say so.
	timedOut = "000630"
)

// request is one under /api/v2/statements.
type request struct {
	method, path string
	options      url.Values
	body         any
	query        database.Query
}

// send repeats a request for a few seconds while Snowflake is busy or away.
func (db *DB) send(ctx context.Context, r request) (response, error) {
	var answer response
	var err error
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval = 2 * firstPause
	pauses.Multiplier = 2
	_, _ = backoff.Retry(ctx, func() (struct{}, error) { // The last try's own error is the one to give.
		var again bool
		answer, again, err = db.try(ctx, r)
		if !again {
			return struct{}{}, nil
		}
		if r.options.Has("requestId") {
			// Snowflake then looks the id up, and does not run the statement a second time.
			r.options.Set("retry", "true")
		}
		return struct{}{}, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxTries(maxTries))
	if err != nil && ctx.Err() != nil {
		return answer, context.Cause(ctx)
	}
	return answer, err
}

// try sends a request once, and says whether the same may succeed later.
func (db *DB) try(ctx context.Context, r request) (answer response, again bool, _ error) {
	outgoing, err := db.newRequest(ctx, r)
	if err != nil {
		return answer, false, err
	}
	// The transport asks for gzip and inflates it, so the limit is on the inflated bytes.
	incoming, err := db.http.Do(outgoing)
	if err != nil {
		return answer, true, database.Errorf(database.Unavailable, "Snowflake cannot be reached: %v", err)
	}
	defer incoming.Body.Close()
	answer, err = readResponse(incoming.Body, int64(r.query.MaxBytes+spareBytes))

	status := incoming.StatusCode
	if status == http.StatusOK || status == http.StatusAccepted {
		if err != nil {
			return answer, true, database.Errorf(database.Unavailable, "Snowflake's answer cannot be read: %v", err)
		}
		answer.running = status == http.StatusAccepted
		return answer, false, nil
	}
	reason := incoming.Status
	if answer.Message != "" {
		reason = fmt.Sprintf("%s (code %s)", strings.ReplaceAll(answer.Message, db.token, "[token]"), answer.Code)
	}
	switch {
	case status == http.StatusRequestTimeout || answer.Code == timedOut:
		return answer, false, database.Errorf(database.TimedOut, "Snowflake: %s", reason)
	case status == http.StatusUnprocessableEntity || status == http.StatusBadRequest:
		return answer, false, database.Errorf(database.Refused, "Snowflake: %s", reason)
	default:
		again = status == http.StatusTooManyRequests || status >= http.StatusInternalServerError
		return answer, again, database.Errorf(database.Unavailable, "Snowflake: %s", reason)
	}
}

func (db *DB) newRequest(ctx context.Context, r request) (*http.Request, error) {
	var body bytes.Buffer
	if r.body != nil {
		if err := json.NewEncoder(&body).Encode(r.body); err != nil {
			return nil, err
		}
	}
	address := db.server
	address.Path = "/api/v2/statements" + r.path
	address.RawQuery = r.options.Encode()
	outgoing, err := http.NewRequestWithContext(ctx, r.method, address.String(), &body)
	if err != nil {
		return nil, err
	}
	outgoing.Header.Set("Authorization", "Bearer "+db.token)
	outgoing.Header.Set("X-Snowflake-Authorization-Token-Type", "PROGRAMMATIC_ACCESS_TOKEN")
	outgoing.Header.Set("User-Agent", "parley-warehouse/1")
	outgoing.Header.Set("Content-Type", "application/json")
	outgoing.Header.Set("Accept", "application/json")
	return outgoing, nil
}
