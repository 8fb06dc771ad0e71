// Bench measures Parley beside NATS JetStream and RabbitMQ in one run. Each
// server is a process of its own with a fresh data folder, and this process is the load.
// docs/performance.md has the method and the figures.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/parley/parley/internal/rabbittest"
)

// contender is one way of moving the workload.
type contender struct {
	name  string
	start func(ctx context.Context, dir string) (bus, error)
	rates []float64
}

func main() {
	if len(os.Args) > 1 && os.Args[1] == serveNATSArgument {
		log.Fatal(serveNATS(os.Args[2], os.Args[3] == syncAlways))
	}
	var (
		binary = flag.String("parley", "../bin/parley", "the parley binary")
		rounds = flag.Int("rounds", 5, "how often to run each contender")
		load   workload
	)
	flag.IntVar(&load.senders, "senders", 64, "concurrent senders, each with one message in flight")
	flag.IntVar(&load.each, "messages", 500, "messages from each sender")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, *binary, load, *rounds)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, binary string, load workload, rounds int) error {
	fmt.Printf("Messages of %d bytes, one reader that acks; median of %d on %d cores\n", payloadBytes, rounds, runtime.NumCPU())
	err := compare(ctx, fmt.Sprintf("%d senders x %d", load.senders, load.each), load, rounds, []*contender{
		{name: "JetStream, SyncAlways", start: startJetStream(syncAlways)},
		{name: "JetStream, default (acks before fsync)", start: startJetStream(syncDefault)},
		{name: "Parley embedded, HTTP", start: startParley(binary, overHTTP)},
		{name: "Parley embedded, WebSocket", start: startParley(binary, overWebSocket)},
	})
	if err != nil {
		return err
	}
	idle, err := inTempDir(func(dir string) (float64, error) { return idleMemory(ctx, binary, dir) })
	if err != nil {
		return err
	}
	fmt.Printf("\nParley's resident memory when idle: %.0f MB\n", idle/1e6)

	broker, err := rabbittest.Start()
	if err != nil {
		return err
	}
	defer broker.Close()
	pipelined := workload{senders: 1, each: load.senders * load.each}
	return compare(ctx, fmt.Sprintf("1 sender x %d, %d in flight", pipelined.each, amqpInFlight), pipelined, rounds, []*contender{
		{name: "RabbitMQ, a bare quorum queue", start: startQuorumQueue(broker)},
		{name: "Parley embedded, AMQP to AMQP", start: startParleyOverAMQP(binary, broker)},
	})
}

// compare prints each contender's rate, and its ratio to the first's.
func compare(ctx context.Context, title string, load workload, rounds int, contenders []*contender) error {
	// Rounds are interleaved, so that a noisy minute falls on all alike.
	for round := range rounds {
		for _, c := range contenders {
			rate, err := measure(ctx, c, load)
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			c.rates = append(c.rates, rate)
			log.Printf("round %d: %s: %.0f messages/s", round+1, c.name, rate)
		}
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\n%s\tmessages/s\trange\tratio\n", title)
	for _, c := range contenders {
		fmt.Fprintf(table, "%s\t%.0f\t%.0f-%.0f\t%.2fx\n", c.name, median(c.rates), slices.Min(c.rates), slices.Max(c.rates),
			median(c.rates)/median(contenders[0].rates))
	}
	return table.Flush()
}

func measure(ctx context.Context, c *contender, load workload) (float64, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	return inTempDir(func(dir string) (float64, error) {
		b, err := c.start(ctx, dir)
		if err != nil {
			return 0, err
		}
		defer b.stop()
		return load.rate(ctx, b)
	})
}

func inTempDir(use func(dir string) (float64, error)) (float64, error) {
	dir, err := os.MkdirTemp("", "parley-bench-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	return use(dir)
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
