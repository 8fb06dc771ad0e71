package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/parley/parley/packages/warehouse/database"
	"github.com/parley/parley/sdk/go/agent"
	"github.com/parley/parley/sdk/go/client"
)

const (
	// A poll starts no further page after pollBudget, and the next one goes on from there.
	pollBudget = time.Minute
	// pollTimeout also bounds how many ticks queue up while the agent is down.
	pollTimeout = 10 * time.Minute
	// deliveryTimeout is what a trigger gives its calls.
	deliveryTimeout = 24 * time.Hour
)

// poller delivers each row of a table once. The feed passes over no row, and the watermark moves only when a page is in the log.
// So a row can be read twice, after a crash or by two replicas, and Parley then knows it by its idempotency key.
type poller struct {
	pollSettings
	feed            database.Feed
	database, trust string
}

type delivery struct {
	Table string          `json:"table"`
	Key   []string        `json:"key"`
	Row   json.RawMessage `json:"row"`
}

type polled struct {
	// Rows counts those that were read, of which some may have been delivered before.
	Rows int `json:"rows"`
}

// declare makes each poll a call. A loop beside the calls would name no work, so its rows and its watermark
// would get the trust of the agent's worst recent caller, and reading that watermark would lower every call.
func (p poller) declare(a *agent.Agent) {
	agent.Skill(a, "poll", p.poll,
		agent.Describe("Delivers the new rows of "+p.feed.Table()+". Only its trigger can call it."),
		agent.On(client.Trigger{Source: "cron", Schedule: p.schedule, Timeout: client.Duration(pollTimeout)}),
		agent.Limit(client.Limit{Concurrency: 1}))
}

func (p poller) poll(ctx context.Context, _ json.RawMessage) (total polled, _ error) {
	if agent.InfoOf(ctx).Delivery == nil {
		return total, database.Errorf("forbidden", "only its trigger can start a poll, since the watermark would keep the trust of any other caller")
	}
	// This memory is not in the journal. A later run must go on from the watermark as it is then.
	memory := agent.Client(ctx).Memory("agent")
	key := "watermark/" + digest(p.database, p.feed.Table(), p.condition)[:16]
	var watermark json.RawMessage
	version, err := memory.Get(ctx, key, &watermark)
	if err != nil {
		return total, err
	}
	for deadline := time.Now().Add(pollBudget); ; {
		page, err := p.feed.Next(ctx, watermark)
		if err != nil {
			return total, err
		}
		for _, row := range page.Rows {
			if err := p.deliver(ctx, row); err != nil {
				return total, fmt.Errorf("deliver the row %.100q to %s: %w", row.Key, p.target, err)
			}
			total.Rows++
		}
		if bytes.Equal(page.Watermark, watermark) {
			return total, nil
		}
		watermark = page.Watermark
		version, err = memory.Write(ctx, key, client.Write{Value: watermark, IfVersion: &version})
		if client.Code(err) == "version_conflict" {
			// Another replica is ahead.
			return total, nil
		}
		if err != nil || !page.More || time.Now().After(deadline) {
			return total, err
		}
	}
}

func (p poller) deliver(ctx context.Context, row database.Row) (err error) {
	ctx = client.WithKey(ctx, "row:"+digest(append([]string{p.database, p.feed.Table()}, row.Key...)...))
	payload := delivery{Table: p.feed.Table(), Key: row.Key, Row: row.Data}
	if strings.Contains(p.target, ".") {
		// The call is a root, since the key of a child would hold only within this poll.
		_, err = agent.Client(ctx).Start(ctx, client.Request{Target: p.target, Input: payload, Trust: p.trust, Timeout: client.Duration(deliveryTimeout)})
	} else {
		_, err = agent.Client(ctx).Send(ctx, client.Message{To: p.target, Payload: payload, Trust: p.trust})
	}
	if client.Code(err) == "idempotency_conflict" {
		// The row was delivered before, and has been updated since.
		return nil
	}
	return err
}

// digest gives each part its length, so that no two lists have the same.
func digest(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}
