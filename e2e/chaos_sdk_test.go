package e2e

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/parley/parley/sdk/go/agent"
	api "github.com/parley/parley/sdk/go/client"
)

const counterKey = "count"

// startSDKClients adds users of the Go SDK, whose sockets and requests go to any node: a sender, a handler, and two who raise one counter.
// They have the SDK's pauses, so the next fault does not wait for them.
func (w *workload) startSDKClients(admin holder, handlerID string) {
	s := w.rig.nodes[0]
	through := func(h holder) *api.Client {
		return &api.Client{URL: w.rig.payer.url, Token: h.token, Patience: 2 * patience}
	}
	sender := through(s.agent("cat"))
	w.produce("cat", func(label string, _ *rand.Rand) {
		if sent, err := sender.Send(w.aborted, api.Message{Capability: "read", Payload: label}); w.succeeded("send", label, err) {
			w.acknowledge(sdkSent, label, sent.ID)
		}
	})
	for _, id := range []string{"dan", "eve"} {
		memory := through(s.agent(id)).Memory("global")
		w.produce(id, func(label string, _ *rand.Rand) { w.raise(memory, label) })
	}

	handler := agent.New(handlerID, "read")
	handler.Client, handler.Logger = through(admin), slog.New(slog.DiscardHandler)
	handler.OnMessage = func(_ context.Context, e api.Event) error {
		w.deliver(sdkRead, handler.ID, gjson.Parse(fmt.Sprintf(`{"id":%q,"data":%s}`, e.ID, e.Data)))
		return nil
	}
	w.consume(func(*rand.Rand) { w.succeeded("run", handler.ID, handler.Run(w.aborted)) })
}

func (w *workload) succeeded(what, label string, err error) bool {
	if err != nil && !w.over() {
		w.refuse(what, label, err.Error())
	}
	return err == nil
}

// raise adds one to the counter, unless the other has done so since it was read.
func (w *workload) raise(memory api.Memory, label string) {
	var count int64
	version, err := memory.Get(w.aborted, counterKey, &count)
	if !w.succeeded("get", label, err) {
		return
	}
	_, err = memory.Write(w.aborted, counterKey, api.Write{Value: count + 1, IfVersion: &version})
	if api.Code(err) != "version_conflict" && w.succeeded("set", label, err) {
		w.acknowledge(counterRaised, label, fmt.Sprint(count+1))
	}
	time.Sleep(thinkTime)
}

// wrongCounts wants the counter to go up in steps of one, each of which one client was told of.
func (h history) wrongCounts(told *ledger) (found findings) {
	var stored, acknowledged []string
	for _, e := range h.of("parley.memory.set.v1") {
		if e.Get("authid").Str == "agent:"+forgetter {
			continue
		}
		value := e.Get("data.value").Raw
		if stored = append(stored, value); value != fmt.Sprint(len(stored)) {
			found.add("write %d made it %s", len(stored), value)
		}
	}
	for _, p := range told.promises {
		if p.kind == counterRaised {
			acknowledged = append(acknowledged, p.id)
		}
	}
	slices.Sort(stored)
	slices.Sort(acknowledged)
	if at := firstDifference(stored, acknowledged); !slices.Equal(stored, acknowledged) {
		found.add("the log has %s, where clients were told of %s", itemAt(stored, at), itemAt(acknowledged, at))
	}
	return found
}
