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

// trial runs the workload once in a fresh folder, and returns its rate.
type trial func(ctx context.Context, dir string, load workload) (float64, error)

// contender is one way of moving the workload.
type contender struct {
	name  string
	trial trial
	rates []float64
}

func main() {
	if len(os.Args) > 1 && os.Args[1] == serveNATSArgument {
		log.Fatal(serveNATS(os.Args[2], os.Args[3] == syncAlways))
	}
	if len(os.Args) > 1 && os.Args[1] == serveEmptyArgument {
		log.Fatal(serveEmpty())
	}
	var (
		only   = flag.String("only", "", "run just one part: messages, calls, decisions, memory, amqp or audit")
		binary = flag.String("parley", "../bin/parley", "the parley binary")
		rounds = flag.Int("rounds", 5, "how often to run each contender")
		events = flag.Int("events", 100_000, "the smaller size of log for audit; the larger is ten times that")
		load   workload
	)
	flag.IntVar(&load.senders, "senders", 64, "concurrent senders, each with one message in flight")
	flag.IntVar(&load.each, "messages", 500, "messages from each sender")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, *binary, load, *rounds, *events, *only)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, binary string, load workload, rounds, events int, only string) error {
	fmt.Printf("Payloads of %d bytes; median of %d on %d cores\n", payloadBytes, rounds, runtime.NumCPU())
	parts := map[string]func(context.Context, string, workload, int) error{
		"messages": compareMessages, "calls": compareCalls, "decisions": compareDecisions, "memory": reportMemory, "amqp": compareAMQP,
		"audit": func(ctx context.Context, binary string, load workload, rounds int) error {
			return measureAudit(ctx, binary, load, rounds, []int{events, 10 * events})
		},
	}
	names := []string{"messages", "calls", "decisions", "memory", "amqp", "audit"}
	if only != "" {
		if parts[only] == nil {
			return fmt.Errorf("-only %q is not one of %s", only, names)
		}
		names = []string{only}
	}
	for _, name := range names {
		if err := parts[name](ctx, binary, load, rounds); err != nil {
			return err
		}
	}
	return nil
}

func compareMessages(ctx context.Context, binary string, load workload, rounds int) error {
	return compare(ctx, fmt.Sprintf("Messages, %d senders x %d", load.senders, load.each), load, rounds, []*contender{
		{name: "JetStream, SyncAlways", trial: through(startJetStream(syncAlways))},
		{name: "JetStream, default (acks before fsync)", trial: through(startJetStream(syncDefault))},
		{name: "Parley embedded, HTTP", trial: through(startParley(binary, overHTTP))},
		{name: "Parley embedded, WebSocket", trial: through(startParley(binary, overWebSocket))},
	})
}

func compareCalls(ctx context.Context, binary string, load workload, rounds int) error {
	return compare(ctx, fmt.Sprintf("Calls, %d callers x %d", load.senders, load.each), load, rounds, []*contender{
		{name: "An empty net/http handler", trial: emptyForCalls},
		{name: "Parley embedded, echo worker on WebSocket", trial: echoCalls(binary)},
	})
}

func compareDecisions(ctx context.Context, binary string, load workload, rounds int) error {
	return compare(ctx, fmt.Sprintf("Decisions, %d callers x %d", load.senders, load.each), load, rounds, []*contender{
		{name: "An empty net/http handler", trial: emptyForDecisions},
		{name: "Parley embedded, with receipts", trial: durableDecisions(binary)},
	})
}

func reportMemory(ctx context.Context, binary string, _ workload, _ int) error {
	idle, err := inTempDir(func(dir string) (float64, error) { return idleMemory(ctx, binary, dir) })
	if err == nil {
		fmt.Printf("\nParley's resident memory when idle: %.0f MB\n", idle/1e6)
	}
	return err
}

func compareAMQP(ctx context.Context, binary string, load workload, rounds int) error {
	broker, err := rabbittest.Start()
	if err != nil {
		return err
	}
	defer broker.Close()
	pipelined := workload{senders: 1, each: load.senders * load.each}
	return compare(ctx, fmt.Sprintf("Messages, 1 sender x %d, %d in flight", pipelined.each, amqpInFlight), pipelined, rounds, []*contender{
		{name: "RabbitMQ, a bare quorum queue", trial: through(startQuorumQueue(broker))},
		{name: "Parley embedded, AMQP to AMQP", trial: through(startParleyOverAMQP(binary, broker))},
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
			log.Printf("round %d: %s: %.0f/s", round+1, c.name, rate)
		}
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\n%s\tper second\trange\tratio\n", title)
	for _, c := range contenders {
		fmt.Fprintf(table, "%s\t%.0f\t%.0f-%.0f\t%.2fx\n", c.name, median(c.rates), slices.Min(c.rates), slices.Max(c.rates),
			median(c.rates)/median(contenders[0].rates))
	}
	return table.Flush()
}

func measure(ctx context.Context, c *contender, load workload) (float64, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	return inTempDir(func(dir string) (float64, error) { return c.trial(ctx, dir, load) })
}

// through is the trial that moves messages through a bus.
func through(start func(ctx context.Context, dir string) (bus, error)) trial {
	return func(ctx context.Context, dir string, load workload) (float64, error) {
		b, err := start(ctx, dir)
		if err != nil {
			return 0, err
		}
		defer b.stop()
		return load.rate(ctx, b)
	}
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
