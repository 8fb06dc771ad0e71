package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/sdk/go/client"
)

// growth is a request whose cost must not follow the number of something.
type growth struct {
	title, counted string
	size           int
	prepare        func(ctx context.Context, p parley, size int) error
	request        func(ctx context.Context, admin connection) error
}

// compare gives the server's CPU time for each request, at a tenth of the size and at all of it.
func (g growth) compare(ctx context.Context, s settings) error {
	return inTempDir(func(dir string) error {
		sizes := comparison{title: g.title, columns: []string{"CPU µs"}}
		for _, size := range []int{g.size / 10, g.size} {
			p, err := serveParley(ctx, s.binary, filepath.Join(dir, strconv.Itoa(size)), "--silence", "1h")
			if err != nil {
				return err
			}
			defer p.stop()
			if err := g.prepare(ctx, p, size); err != nil {
				return err
			}
			sizes.contenders = append(sizes.contenders, contender{fmt.Sprint(size, " ", g.counted), g.cost(p, s.load.each)})
		}
		return sizes.run(ctx, s.rounds)
	})
}

func (g growth) cost(p parley, requests int) trial {
	return func(ctx context.Context, _ string, _ workload) (figures, error) {
		admin := p.connect(ctx, p.adminToken)
		used, err := p.cpuDuring(func() (err error) {
			for sent := 0; sent < requests && err == nil; sent++ {
				err = g.request(ctx, admin)
			}
			return err
		})
		return figures{float64(used.Microseconds()) / float64(requests)}, err
	}
}

// repeat makes that many requests, several at a time.
func repeat(times int, request func(number int) error) error {
	var requests errgroup.Group
	requests.SetLimit(enrollers)
	for number := range times {
		requests.Go(func() error { return request(number) })
	}
	return requests.Wait()
}

func compareHolders(ctx context.Context, s settings) error {
	return growth{
		title: "A call by capability", counted: "holders", size: s.agents,
		prepare: func(ctx context.Context, p parley, size int) error {
			return repeat(size, func(i int) error {
				_, err := p.enrol(ctx, client.Registration{ID: senderID(i), Capabilities: []string{"work"}, Functions: []client.Function{{Name: "work"}}})
				return err
			})
		},
		request: func(ctx context.Context, admin connection) error {
			_, err := admin.call(ctx, http.MethodPost, "/v1/calls", []byte(`{"capability":"work","function":"work","input":1}`))
			return err
		},
	}.compare(ctx, s)
}

func compareExpired(ctx context.Context, s settings) error {
	return growth{
		title: "An empty poll", counted: "expired messages", size: 2 * s.agents,
		prepare: func(ctx context.Context, p parley, size int) error {
			if _, err := p.register(ctx, readerID); err != nil {
				return err
			}
			err := repeat(size, func(i int) error {
				_, err := p.admin().Send(ctx, client.Message{To: readerID, Payload: i, TTL: client.Duration(time.Second)})
				return err
			})
			return errors.Join(err, p.awaitAcks(ctx))
		},
		request: func(ctx context.Context, admin connection) error {
			_, err := admin.call(ctx, http.MethodGet, "/v1/agents/"+readerID+"/inbox", nil)
			return err
		},
	}.compare(ctx, s)
}

func measureIdleCron(ctx context.Context, s settings) error {
	return inTempDir(func(dir string) error {
		p, err := serveParley(ctx, s.binary, dir, "--silence", "1h")
		if err != nil {
			return err
		}
		defer p.stop()
		if _, err := p.enrol(ctx, client.Registration{ID: workerID, Functions: []client.Function{{Name: "work"}}}); err != nil {
			return err
		}
		admin, triggers := p.connect(ctx, p.adminToken), s.agents/2
		err = repeat(triggers, func(int) error {
			_, err := admin.call(ctx, http.MethodPost, "/v1/triggers", []byte(`{"source":"cron","schedule":"0 0 29 2 *","target":"worker.work"}`))
			return err
		})
		if err != nil {
			return err
		}
		return p.idle(ctx, s, fmt.Sprint(triggers, " cron triggers, none due"))
	})
}
