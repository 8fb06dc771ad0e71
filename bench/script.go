package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/parley/parley/sdk/go/client"
)

// script is an SDK's side of the benchmark, which plays each role in a process of its own.
type script struct{ interpreter, file string }

func (s settings) pythonSDK() script { return script{s.python, "agents.py"} }

func (s settings) typeScriptSDK() script { return script{s.node, "agents.mts"} }

func (s script) start(ctx context.Context, as *client.Client, role string, load workload) (process, error) {
	env := []string{"PYTHONPATH=../sdk/python/src", "PARLEY_URL=" + as.URL, "PARLEY_TOKEN=" + as.Token}
	return startProcess(ctx, env, s.interpreter, s.file, role, strconv.Itoa(load.senders), strconv.Itoa(load.each))
}

// pair starts an agent, and then a program that gives it work and has begun to when pair returns.
func (s script) pair(ctx context.Context, p parley, agentID, role string, load workload) (agent, driver process, _ error) {
	own, err := p.enrol(ctx, client.Registration{ID: role})
	if err != nil {
		return agent, driver, err
	}
	if agent, err = s.start(ctx, p.admin(), agentID, load); err != nil {
		return agent, driver, err
	}
	if err = p.awaitAgent(ctx, agentID); err == nil {
		driver, err = s.start(ctx, own, role, load)
	}
	if err != nil {
		agent.stop()
	}
	return agent, driver, err
}

func (s script) messages(ctx context.Context, p parley, load workload) (figures, error) {
	reader, sender, err := s.pair(ctx, p, readerID, "sender", load)
	if err != nil {
		return nil, err
	}
	defer reader.stop()
	defer sender.stop()
	began := time.Now()
	for _, role := range []process{sender, reader} {
		if err := role.awaitDone(); err != nil {
			return nil, err
		}
	}
	err = p.awaitAcks(ctx)
	return load.perSecond(began), err
}

func (s script) calls(ctx context.Context, p parley, load workload) (figures, error) {
	worker, caller, err := s.pair(ctx, p, workerID, "caller", load)
	if err != nil {
		return nil, err
	}
	defer worker.stop()
	defer caller.stop()
	began := time.Now()
	err = caller.awaitDone()
	return load.perSecond(began), err
}

func (p process) awaitDone() error {
	if line, _ := p.lines.ReadString('\n'); line != "done\n" {
		return fmt.Errorf("%s failed: %s", p.cmd, line)
	}
	return nil
}
