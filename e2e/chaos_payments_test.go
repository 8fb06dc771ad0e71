package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

const (
	// openRefunds bounds those that are under way, since one that diverges waits for seconds.
	openRefunds = 8
	// lookingTime is how long the person takes to look a doubt up. A worker that has lost its call has stopped by then.
	lookingTime = 3 * time.Second
)

// payer is a worker on the Go SDK, which words each refund differently on each run. Its provider pays whatever it is asked.
// A refund is known by its amount, which no other has.
type payer struct {
	*world
	rig     *rig
	program string
	token   string
	process *exec.Cmd
}

func (w *workload) startPayments(admin, person holder) {
	p := &payer{world: newWorld(w.rig.t, nil), rig: w.rig, program: exampleBuild(w.rig.t, "scenarioagent")[0], token: admin.token}
	p.node = func() string {
		url, _ := w.rig.balancer.pick()
		return url
	}
	p.open["paid"], w.rig.payer = true, p
	p.start()
	w.rig.t.Cleanup(func() { p.end(syscall.SIGKILL) })
	w.rig.nodes[0].awaitAgent("payer")
	for lane := range openRefunds {
		cents := lane + 1
		w.produce(fmt.Sprint("refund", lane), func(label string, _ *rand.Rand) {
			w.refund(admin, label, cents)
			cents += openRefunds
			time.Sleep(2 * openRefunds * thinkTime)
		})
	}
	w.consume(func(*rand.Rand) { w.attend(person, p) })
}

func (p *payer) start() {
	p.process = exec.CommandContext(context.Background(), p.program)
	p.process.Env = []string{"PARLEY_URL=" + p.url, "PARLEY_TOKEN=" + p.token, "SCENARIO_WORLD=" + p.url, "SCENARIO_AGENT=payer", "SCENARIO_FUNCTIONS={}"}
	require.NoError(p.rig.t, p.process.Start())
}

func (p *payer) end(signal syscall.Signal) {
	_, _ = p.process.Process.Signal(signal), p.process.Wait() // How it ended is no part of the promise.
}

// killAt lets a refund get as far as a gate, and kills the worker there.
func (p *payer) killAt(gate string, hold func()) {
	p.rig.awaitWork()
	p.with(func() {
		p.arrivals[gate] = 0
		hold()
	})
	p.rig.await("a refund at "+gate, func() (arrived bool) {
		p.with(func() { arrived = p.arrivals[gate] > 0 })
		return arrived
	})
	p.end(syscall.SIGKILL)
	p.with(func() { p.open["paid"] = true })
	p.start()
}

// killPayer leaves a refund in doubt, which the provider has paid or has not.
func killPayer(r *rig) {
	r.run(r.nodes[0], binary)
	quirk := []string{"hangs", "pays and hangs"}[r.random.IntN(2)]
	r.payer.killAt("provider", func() { r.payer.quirks = []string{quirk} })
}

// rewordRefund has a rerun ask in other words for a refund that has been paid.
func rewordRefund(r *rig) {
	r.run(r.nodes[0], binary)
	r.payer.killAt("paid", func() { r.payer.open["paid"] = false })
}

func deployPayer(r *rig) {
	r.run(r.nodes[0], binary)
	r.awaitWork()
	r.payer.end(syscall.SIGTERM)
	r.payer.start()
}

func (w *workload) refund(admin holder, label string, cents int) {
	input := fmt.Sprintf(`{"program":[{"refund":%d,"charge":%q,"reason":"$random"},{"gate":"paid"}]}`, cents, label)
	state := w.insist(admin.token, "POST /v1/calls", callBody("payer.child", input, `"max_attempts":100`), keyed(label))
	for id := state.Get("id").Str; state.ok() && !state.Get("ended_at").Exists(); {
		state = w.insist(admin.token, "GET /v1/calls/"+id+"?wait=1s", "", nil)
	}
	if state.ok() {
		w.acknowledge(refundEnded, fmt.Sprint(cents), state.Get("status").Str)
	}
}

// attend is a person who approves each refund, settles each doubt by the provider's ledger, and never wants a second payment.
func (w *workload) attend(person holder, p *payer) {
	list := func(path string) []gjson.Result {
		return w.insist(person.token, "GET "+path, "", nil).Get("items").Array()
	}
	answer := func(path, body string) {
		w.insist(person.token, "POST "+path, body, nil, "already_decided", "stale_attempt", "stale_try")
	}
	for _, asked := range list("/v1/actions?agent=payer&status=waiting") {
		answer("/v1/approvals/"+asked.Get("id").Str+"/approve", asked.Get("{action_hash}").Raw)
	}
	doubts := list("/v1/actions?status=in_doubt")
	for _, doubt := range doubts {
		if time.Since(doubt.Get("history|@reverse|0.ended_at").Time()) > lookingTime {
			happened := slices.Contains(p.paid(), int(doubt.Get("action.parameters.cents").Int()))
			answer("/v1/actions/"+doubt.Get("id").Str+"/resolve", fmt.Sprintf(`{"try":%s,"happened":%t}`, doubt.Get("try"), happened))
		}
	}
	for _, diverged := range list("/v1/divergences") {
		path, attempt := "/v1/calls/"+diverged.Get("id").Str+"/resolve", diverged.Get("attempt").Raw
		old := w.insist(person.token, "POST "+path, `{"choice":"old","attempt":`+attempt+`}`, nil, "already_decided", "stale_attempt", "invalid_field")
		// The old refund may have turned out not to have happened. If it has, the checker finds it paid twice.
		if old.Get("code").Str == "invalid_field" {
			answer(path, `{"choice":"new","attempt":`+attempt+`}`)
		}
	}
	time.Sleep(2 * thinkTime)
}

// wrongPayments wants each refund paid once, and the log to say so of just those.
func (h history) wrongPayments(told *ledger, paid []int) (found findings) {
	payments, recorded := map[string]int{}, map[string]int{}
	for _, cents := range paid {
		payments[fmt.Sprint(cents)]++
	}
	amounts := h.of("parley.action.decided.v1").index("subject", "data.action.parameters.cents")
	succeeded := map[string]bool{}
	for _, e := range h.of("parley.action.succeeded.v1", "parley.action.resolved.v1") {
		if id := e.Get("subject").Str; !succeeded[id] && e.Get("data.happened").Raw != "false" {
			succeeded[id] = true
			recorded[amounts[id][0]]++
		}
	}
	for cents, times := range payments {
		if times != 1 || recorded[cents] != 1 {
			found.add("the refund of %s was paid %d times, and the log says %d", cents, times, recorded[cents])
		}
	}
	for _, p := range told.promises {
		if p.kind == refundEnded && (p.id != "succeeded" || payments[p.label] == 0) {
			found.add("the call for the refund of %s %s, and it was paid %d times", p.label, p.id, payments[p.label])
		}
	}
	return found
}
