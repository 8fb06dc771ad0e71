package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	pipelineWindow = 1024
	// latencyFactor gives a round enough messages for a 99th percentile.
	latencyFactor = 4
)

// starter starts a server in a folder.
type starter func(ctx context.Context, dir string) (bus, error)

// through is the trial that measures a fresh bus.
func through(start starter, measure func(workload, context.Context, bus) (figures, error)) trial {
	return func(ctx context.Context, dir string, load workload) (figures, error) {
		b, err := start(ctx, dir)
		if err != nil {
			return nil, err
		}
		defer b.stop()
		return measure(load, ctx, b)
	}
}

func compareMessages(ctx context.Context, s settings) error {
	return comparison{fmt.Sprintf("Messages, %s", s.load), perSecond, s.load, []contender{
		{"JetStream, SyncAlways", through(startJetStream(syncAlways), workload.rate)},
		{"JetStream, default (acks before fsync)", through(startJetStream(syncDefault), workload.rate)},
		{"Parley embedded, WebSocket", through(startParley(s.binary, overWebSocket), workload.rate)},
	}}.run(ctx, s.rounds)
}

func comparePipelined(ctx context.Context, s settings) error {
	// It is the fastest workload, and needs more messages to last a few seconds.
	load := workload{senders: 1, each: 4 * s.load.total(), window: pipelineWindow}
	return comparison{fmt.Sprintf("Pipelined, %s", load), perSecond, load, []contender{
		{"JetStream, default (acks before fsync)", through(startJetStream(syncDefault), workload.rate)},
		{"Parley embedded, WebSocket", through(startParley(s.binary, overWebSocket), workload.rate)},
	}}.run(ctx, s.rounds)
}

func compareHTTP(ctx context.Context, s settings) error {
	return comparison{fmt.Sprintf("One request for each message, %s", s.load), perSecond, s.load, []contender{
		againstEmpty(messagesPath, func(sender, number int) []byte { return letter(payload(sender, number)) }),
		{"Parley embedded, HTTP", through(startParley(s.binary, overHTTP), workload.rate)},
	}}.run(ctx, s.rounds)
}

func compareLatency(ctx context.Context, s settings) error {
	load := workload{senders: 1, each: latencyFactor * s.load.each, window: 1}
	return comparison{fmt.Sprintf("Send to receipt, %s", load), []string{"p50 µs", "p99 µs"}, load, []contender{
		{"JetStream, SyncAlways", through(startJetStream(syncAlways), workload.latency)},
		{"Parley embedded, WebSocket", through(startParley(s.binary, overWebSocket), workload.latency)},
	}}.run(ctx, s.rounds)
}

// latency times each message of one sender until the reader has it. The next is sent once it has been acked.
func (w workload) latency(ctx context.Context, b bus) (figures, error) {
	read, err := b.reader(ctx)
	if err != nil {
		return nil, err
	}
	send, err := b.sender(ctx, 0, w.window)
	if err != nil {
		return nil, err
	}
	var micros []float64
	for number := range w.each {
		sent := payload(0, number)
		var sending errgroup.Group
		began := time.Now()
		sending.Go(func() error { return send(ctx, sent) })
		err := read(ctx, func(got []byte) error {
			micros = append(micros, float64(time.Since(began).Microseconds()))
			return checkPayload(got, sent)
		})
		if err != nil {
			return nil, err
		}
		if err := sending.Wait(); err != nil {
			return nil, err
		}
	}
	return figures{percentile(micros, 50), percentile(micros, 99)}, nil
}
