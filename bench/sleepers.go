package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/parley/parley/sdk/go/agent"
	"github.com/parley/parley/sdk/go/client"
)

// measureSleepers has a Go agent's calls sleep for two weeks, and weighs what they cost the server meanwhile.
func measureSleepers(ctx context.Context, s settings) error {
	return inTempDir(func(dir string) error {
		p, err := serveWithDefaults(ctx, s.binary, dir)
		if err != nil {
			return err
		}
		defer p.stop()
		worker := agent.New(workerID)
		agent.Skill(worker, "trial", func(ctx context.Context, _ int) (any, error) { return nil, agent.Sleep(ctx, "trial", 14*24*time.Hour) })
		stop, err := p.host(ctx, worker)
		defer stop()
		if err != nil {
			return err
		}
		if err := p.idle(ctx, s, "no calls"); err != nil {
			return err
		}
		sleepers := s.agents * 10
		if err := p.putToSleep(ctx, sleepers); err != nil {
			return err
		}
		return p.idle(ctx, s, fmt.Sprint(sleepers, " sleeping calls"))
	})
}

func (p parley) putToSleep(ctx context.Context, calls int) error {
	admin := p.admin()
	err := repeat(calls, func(number int) error {
		_, err := admin.Start(ctx, client.Request{Target: workerID + ".trial", Input: number})
		return err
	})
	for asleep := ""; err == nil && asleep != strconv.Itoa(calls); time.Sleep(time.Second) {
		var table client.Table
		if table, err = admin.Query(ctx, "SELECT count(*) FROM calls WHERE queued_for = 'sleep'", 1); err == nil {
			asleep = fmt.Sprint(table.Rows[0][0])
		}
	}
	return err
}

// idle measures a server that is left alone. It first gives Go's collector the time to return what a burst has used.
func (p parley) idle(ctx context.Context, s settings, name string) error {
	time.Sleep(s.beating * 3)
	window := s.beating / 2
	measure := func(context.Context, string, workload) (figures, error) {
		used, err := p.cpuDuring(func() error {
			time.Sleep(window)
			return nil
		})
		return figures{1000 * used.Seconds() / window.Seconds(), p.statusMB("VmRSS")}, err
	}
	return comparison{title: "Idle", columns: []string{"CPU ms each second", "Resident MB"}, contenders: []contender{{name, measure}}}.run(ctx, s.rounds)
}
