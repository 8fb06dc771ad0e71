package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/sdk/go/client"
)

// view is a page of the console, with the requests that it makes when it opens. {call} and the like are ids from the demo.
type view struct {
	name  string
	paths []string
}

const latestEvents = "/v1/events?newest=true&heartbeats=false&limit=25"

var views = []view{
	{"Overview", []string{
		"/v1/mesh", "/v1/guard", "/readyz", "/v1/activity", "/v1/actions?status=in_doubt&limit=100", "/v1/divergences?limit=100",
		"/v1/approvals?status=pending&limit=100", "/v1/held?status=held&limit=100", "/v1/incidents?status=open&limit=100", "/v1/alerts?limit=100",
		"/v1/dead-letters?limit=100", "/v1/packages?limit=500", "/v1/agents?status=offline&limit=100",
	}},
	{"Approvals", []string{"/v1/approvals?status=pending&limit=50"}},
	{"An approval", []string{"/v1/approvals/{approval}", "/v1/audit/why?id={approval}"}},
	{"Actions in doubt", []string{"/v1/divergences?limit=50", "/v1/actions?status=in_doubt&limit=50"}},
	{"All actions", []string{"/v1/divergences?limit=50", "/v1/actions?limit=50"}},
	{"Budgets", []string{"/v1/budgets?limit=50", "/v1/usage?limit=100&by=agent"}},
	{"Agents", []string{"/v1/agents?limit=25", "/v1/capabilities?limit=50", "/v1/activity"}},
	{"Agents online", []string{"/v1/agents?limit=25&status=online", "/v1/capabilities?limit=50", "/v1/activity"}},
	{"An agent", []string{"/v1/agents/billing", "/v1/agents/billing/inbox/depth", "/v1/agents/billing/tokens?limit=50"}},
	{"Calls", []string{"/v1/calls?limit=50"}},
	{"Failed calls", []string{"/v1/calls?status=failed&limit=50"}},
	{"An agent's calls", []string{"/v1/calls?agent=billing&limit=50"}},
	{"A call", []string{"/v1/calls/{call}/tree?limit=200", "/v1/calls/{call}", "/v1/calls/{call}/journal?limit=200"}},
	{"A trigger", []string{"/v1/triggers/{trigger}", "/v1/triggers/{trigger}/deliveries?limit=50", "/v1/triggers/{trigger}/refusals"}},
	{"Decisions", []string{"/v1/decisions?limit=50"}},
	{"An agent's decisions", []string{"/v1/decisions?agent=billing&limit=50"}},
	{"Decisions that asked a person", []string{"/v1/decisions?decision=require_approval&limit=50"}},
	{"Incidents", []string{"/v1/incidents?status=open&limit=50", "/v1/alerts?limit=50"}},
	{"Audit", []string{latestEvents, "/v1/events?type=parley.audit.checkpointed.v1&newest=true&limit=1", "/v1/audit/key"}},
	{"Audit, by type", []string{latestEvents + "&type=parley.approval.*"}},
	{"Audit, the first answer of a search", []string{latestEvents + "&partial=true&contains=ch_1042"}},
	{"All the lists of the set-up at once", []string{
		"/v1/config", "/v1/policies?limit=50", "/v1/tools?limit=50", "/v1/servers?limit=50", "/v1/triggers?limit=50", "/v1/channels?limit=50",
		"/v1/keys?limit=50", "/v1/secrets?limit=50", "/v1/packages?limit=50", "/v1/erasures?limit=50", "/v1/legal-holds?limit=50", "/v1/retention?limit=50",
		"/v1/delayed-messages?limit=50", "/v1/dead-letters?limit=50",
	}},
	{"A scrape of /metrics", []string{"/metrics"}},
}

// compareConsole opens each view on two demos, of which one has been filled. What the views look for is then among its oldest data.
func compareConsole(ctx context.Context, s settings) error {
	var viewers [2]viewer
	for i := range viewers {
		p, err := serveParley(ctx, s.binary, "unused", "--demo")
		if err != nil {
			return err
		}
		defer p.shutDown() //nolint:errcheck // It is only so that the demo removes its data.
		if viewers[i], err = p.viewer(ctx); err != nil {
			return err
		}
		if i == 1 {
			if err := p.crowd(ctx, s); err != nil {
				return err
			}
		}
	}
	table := newTable()
	fmt.Fprintf(table, "\nThe console, with %d agents and at least %d events\tdemo ms\tfilled ms\trange\tratio\n", s.agents, 2*s.events)
	for _, v := range views {
		var times [2][]float64
		for range s.rounds {
			for i, viewer := range viewers {
				took, err := viewer.open(ctx, v)
				if err != nil {
					return err
				}
				times[i] = append(times[i], took)
			}
		}
		fmt.Fprintf(table, "%s\t%.1f\t%.1f\t%.0f-%.0f\t%.1fx\n",
			v.name, median(times[0]), median(times[1]), slices.Min(times[1]), slices.Max(times[1]), median(times[1])/median(times[0]))
	}
	return table.Flush()
}

type viewer struct {
	connection
	ids *strings.Replacer
}

// viewer waits until the demo has set its scene.
func (p parley) viewer(ctx context.Context) (viewer, error) {
	admin := p.connect(ctx, p.adminToken)
	var ids []string
	for name, path := range map[string]string{
		"{approval}": "/v1/approvals?status=pending", "{call}": "/v1/calls?agent=shop&status=succeeded", "{trigger}": "/v1/triggers",
	} {
		var page struct {
			Items []struct {
				ID string `json:"id"`
			} `json:"items"`
		}
		for ; len(page.Items) == 0; time.Sleep(20 * time.Millisecond) {
			if err := admin.callInto(ctx, http.MethodGet, path, nil, &page); err != nil {
				return viewer{}, err
			}
		}
		ids = append(ids, name, page.Items[0].ID)
	}
	return viewer{admin, strings.NewReplacer(ids...)}, nil
}

// open returns the milliseconds until the last of a view's requests is answered. A browser makes six at once.
func (v viewer) open(ctx context.Context, page view) (float64, error) {
	began := time.Now()
	var requests errgroup.Group
	requests.SetLimit(6)
	for _, path := range page.paths {
		requests.Go(func() error {
			_, err := v.call(ctx, http.MethodGet, v.ids.Replace(path), nil)
			return err
		})
	}
	err := requests.Wait()
	return time.Since(began).Seconds() * 1000, err
}

// crowd adds a fleet, and then events in these tenths: three of calls, two of decisions with their receipts, three of messages, and last two of heartbeats.
func (p parley) crowd(ctx context.Context, s settings) error {
	const eventsPerCall, eventsPerDecision = 3, 2
	tenth := 2 * s.events / 10
	requests := func(count int) workload { return workload{s.load.senders, count/s.load.senders + 1, 1} }
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	admin, callers := p.connect(ctx, p.adminToken), p.connections(ctx, s.load.senders)

	log.Printf("registering %d agents", s.agents)
	tokens := make([]string, s.agents)
	err := repeat(s.agents, func(i int) error {
		registration := client.Registration{ID: fmt.Sprint("agent-", i), Capabilities: []string{fmt.Sprint("skill-", i%500)}, Functions: []client.Function{{Name: "work"}}}
		enrolled, err := p.enrol(ctx, registration)
		tokens[i] = enrolled.Token
		return err
	})
	if err != nil {
		return err
	}
	log.Print("making calls")
	if _, err := p.echoRate(ctx, requests(3*tenth/eventsPerCall)); err != nil {
		return err
	}
	log.Print("making decisions")
	if _, err := p.decisionRate(ctx, requests(2*tenth/eventsPerDecision), nil); err != nil {
		return err
	}
	if _, _, err := p.fill(ctx, s.load.senders, 3*tenth); err != nil {
		return err
	}
	log.Print("beating")
	_, err = requests(2*tenth).requestRate(ctx, func(int, int) []byte { return nil }, func(ctx context.Context, caller, number int, _ []byte) error {
		as, agent := callers[caller], (caller+number*s.load.senders)%s.agents
		as.token = tokens[agent]
		_, err := as.call(ctx, http.MethodPost, fmt.Sprintf("/v1/agents/agent-%d/heartbeat", agent), nil)
		return err
	}, nil)
	if err != nil {
		return err
	}
	// This waits for the receipts that are due, so that the server is at rest.
	_, err = admin.call(ctx, http.MethodGet, "/v1/receipts/head", nil)
	return err
}
