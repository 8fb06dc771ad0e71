// Bench measures Parley beside NATS JetStream, Restate and RabbitMQ in one run. Each
// server is a process of its own with a fresh data folder, and this process is the load.
// docs/performance.md has the method and the figures.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"time"
)

// settings is what the flags say.
type settings struct {
	binary  string
	python  string
	node    string
	restate string
	load    workload
	rounds  int
	events  int
	agents  int
	beating time.Duration
}

type part struct {
	name string
	run  func(context.Context, settings) error
}

var parts = []part{
	{"sdk-messages", compareSDKMessages}, {"sdk-calls", compareSDKCalls}, {"flood", compareFlood},
	{"messages", compareMessages}, {"pipelined", comparePipelined}, {"http", compareHTTP}, {"latency", compareLatency},
	{"amqp", compareAMQP}, {"calls", compareCalls}, {"decisions", compareDecisions}, {"gateway", compareGateway},
	{"fleet", measureFleet}, {"scale", compareSizes}, {"disk", measureDisk},
	{"holders", compareHolders}, {"expired", compareExpired}, {"cron", measureIdleCron}, {"sleepers", measureSleepers}, {"audit", measureAudit},
	{"erasable", compareErasable}, {"erasure", measureErasure}, {"packages", measureIdlePackages}, {"console", compareConsole},
}

func main() {
	if len(os.Args) > 1 && os.Args[1] == serveNATSArgument {
		log.Fatal(serveNATS(os.Args[2], os.Args[3] == syncAlways))
	}
	if len(os.Args) > 1 && os.Args[1] == serveEmptyArgument {
		log.Fatal(serveEmpty())
	}
	if len(os.Args) > 1 && os.Args[1] == serveEchoArgument {
		log.Fatal(serveEcho())
	}
	if len(os.Args) > 1 && os.Args[1] == beAgentArgument {
		beAgent(os.Args[2])
		return
	}
	var all []string
	for _, p := range parts {
		all = append(all, p.name)
	}
	s := settings{load: workload{window: 1}}
	only := flag.String("only", strings.Join(all, ","), "the parts to run")
	flag.StringVar(&s.binary, "parley", "../bin/parley", "the parley binary")
	flag.StringVar(&s.python, "python", cmp.Or(os.Getenv("PARLEY_TEST_PYTHON"), "python3"), "a Python that has the SDK's dependencies")
	flag.StringVar(&s.node, "node", cmp.Or(os.Getenv("PARLEY_TEST_NODE"), "node"), "Node 24, for the TypeScript SDK, which must be built")
	flag.StringVar(&s.restate, "restate", "", "the restate-server binary, without which sdk-calls has no yardstick")
	flag.IntVar(&s.rounds, "rounds", 5, "how often to run each contender")
	flag.IntVar(&s.load.senders, "senders", 64, "concurrent senders, each with one message in flight")
	flag.IntVar(&s.load.each, "messages", 500, "messages from each sender")
	flag.IntVar(&s.events, "events", 500_000, "the smaller log for scale; the larger has ten times that, and audit and erasure use a fifth of each; the console has twice this")
	flag.IntVar(&s.agents, "agents", 10_000, "the size of the fleet, which the holders, the expired mail, the cron triggers, the sleeping calls and the packages follow")
	flag.DurationVar(&s.beating, "beat", 10*time.Second, "the time between an agent's heartbeats, which the fleet's other times follow")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, s, strings.Split(*only, ","))
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, s settings, names []string) error {
	fmt.Printf("Payloads of %d bytes; median of %d on %d cores\n", payloadBytes, s.rounds, runtime.NumCPU())
	for _, name := range names {
		i := slices.IndexFunc(parts, func(p part) bool { return p.name == name })
		if i < 0 {
			return fmt.Errorf("-only: there is no part %q; -help lists them", name)
		}
		if err := parts[i].run(ctx, s); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}
