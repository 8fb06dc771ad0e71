package e2e

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/tidwall/gjson"
)

const (
	// thinkTime is the longest pause between a client's operations, which bounds the load.
	thinkTime  = 50 * time.Millisecond
	retryPause = 20 * time.Millisecond
	// firstTimeout is shorter than a lease, so a request to a paused node is overtaken by its repeat.
	firstTimeout = 2 * time.Second
)

// workload is the clients of a round. Each operation has a label, such as ann-7,
// that is both its idempotency key and its payload.
type workload struct {
	ledger
	rig  *rig
	http *http.Client
	// kinds is the work that must go on after each fault.
	kinds []string
	// stopTicks returns once every tick so far has had its call.
	stopTicks func()
	// Producers end their operation when winding closes. Consumers go on until abort.
	producers, consumers sync.WaitGroup
	winding              chan struct{}
	aborted              context.Context //nolint:containedctx // It is the workload's lifetime.
	abort                func()
}

func startWorkload(r *rig) *workload {
	w := &workload{rig: r, http: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 32}}, winding: make(chan struct{})}
	w.aborted, w.abort = context.WithCancel(r.t.Context())
	w.kinds = []string{messageSent, messageRead, callPlaced, callEnded, webhookPosted, approvalUsed}

	s := r.nodes[0]
	const reads = `"capabilities":["read"]`
	admin, person := s.admin(), s.key("approver")
	reader, worker := s.agent("reader", reads), s.agent("worker", declares("work"))
	ann, ben, caller, bot := s.agent("ann"), s.agent("ben"), s.agent("caller"), s.agent("bot")
	hook := s.trigger("bearer", "worker.work")
	// Every reader is registered before the first message.
	handler := s.agent("handler", reads)
	w.readers = []string{reader.id, handler.id}
	if r.hasBroker {
		listener, talker := s.amqpAgent("listener", reads), s.amqpAgent("talker")
		w.kinds, w.readers = append(w.kinds, amqpSent, amqpRead), append(w.readers, listener.id)
		w.consume(func(*rand.Rand) { w.listen(listener) })
		w.produce(talker.id, func(label string, _ *rand.Rand) { w.publish(talker, label) })
	}
	for _, sender := range []holder{ann, ben} {
		w.produce(sender.id, func(label string, random *rand.Rand) { w.send(sender, label, random) })
	}
	w.produce(caller.id, func(label string, _ *rand.Rand) { w.call(caller, label) })
	w.produce("hook", func(label string, random *rand.Rand) { w.post(hook, label, random) })
	w.produce(bot.id, func(label string, random *rand.Rand) { w.seekApproval(bot, person, label, random) })
	w.startPayments(admin, person)
	w.startSDKClients(admin, handler.id)
	w.startPushAndCron(admin)
	if r.isErasable {
		w.startErasures(admin)
	}
	position := "0.0"
	w.consume(func(*rand.Rand) { position = w.read(reader, position) })
	w.consume(func(random *rand.Rand) { w.work(worker, admin, random) })
	return w
}

func (w *workload) produce(name string, operation func(label string, random *rand.Rand)) {
	random := fork(w.rig.random)
	w.producers.Go(func() {
		for n := 0; !w.over(); n++ {
			select {
			case <-w.winding:
				return
			case <-time.After(time.Duration(random.Int64N(int64(thinkTime)))):
				operation(fmt.Sprint(name, "-", n), random)
			}
		}
	})
}

func (w *workload) consume(step func(*rand.Rand)) {
	random := fork(w.rig.random)
	w.consumers.Go(func() {
		for !w.over() {
			step(random)
		}
	})
}

func (w *workload) over() bool { return w.aborted.Err() != nil }

func (w *workload) watch() (idle func() []string) {
	before := w.acknowledged.snapshot()
	return func() []string {
		now := w.acknowledged.snapshot()
		return slices.DeleteFunc(slices.Clone(w.kinds), func(kind string) bool { return now[kind] > before[kind] })
	}
}

// finish lets what has begun come to its end.
func (w *workload) finish() {
	close(w.winding)
	w.stopTicks()
	idle := make(chan struct{})
	go func() {
		w.producers.Wait()
		close(idle)
	}()
	w.rig.await("the last answers", func() bool {
		select {
		case <-idle:
			return true
		default:
			return false
		}
	})
	w.rig.await("the delivery of every message", w.allDelivered)
	w.rig.await("an outcome for every call and webhook", w.allEnded)
}

func (w *workload) stop() {
	w.abort()
	w.producers.Wait()
	w.consumers.Wait()
	w.http.CloseIdleConnections()
}

// reply is the answer that a request got in the end.
type reply struct {
	response
	began, ended time.Time
	// inDoubt says that an earlier copy got no answer, and may yet take effect.
	inDoubt bool
}

func (r reply) ok() bool { return r.status/100 == 2 }

// insist repeats a request, on any node, until it succeeds or is refused for
// good. A refusal goes to the checker unless its code is among those expected.
func (w *workload) insist(token, route, body string, headers []string, expected ...string) (r reply) {
	r.began = time.Now()
	for timeout := firstTimeout; !w.over(); time.Sleep(retryPause) {
		url, found := w.rig.balancer.pick()
		if !found {
			continue
		}
		ctx, cancel := context.WithTimeout(w.aborted, timeout)
		answer, err := client{t: w.rig.t, url: url, token: token, http: w.http}.within(ctx, route, body, headers...)
		if ctx.Err() != nil {
			timeout *= 2
		}
		cancel()
		if err != nil || answer.status == http.StatusServiceUnavailable {
			r.inDoubt = true
			continue
		}
		if answer.status == http.StatusTooManyRequests {
			continue
		}
		if r.response, r.ended = answer, time.Now(); !r.ok() && !slices.Contains(expected, r.Get("code").Str) {
			w.refuse(route, body, r.body)
			time.Sleep(retryPause)
		}
		break
	}
	return r
}

func keyed(label string) []string { return []string{"Idempotency-Key: " + label} }

// atOnce runs the same function that many times side by side.
func atOnce(copies int, run func(i int)) {
	var all sync.WaitGroup
	for i := range copies {
		all.Go(func() { run(i) })
	}
	all.Wait()
}

func letter(label string) string { return `{"capability":"read","payload":"` + label + `"}` }

// send sometimes sends two copies at once, as a client that hedges would.
func (w *workload) send(sender holder, label string, random *rand.Rand) {
	atOnce(1+random.IntN(2), func(int) {
		if sent := w.insist(sender.token, "POST /v1/messages", letter(label), keyed(label)); sent.ok() {
			w.acknowledge(messageSent, label, sent.Get("id").Str)
		}
	})
}

// read takes mail and acks it. The position keeps a node that is behind from showing it again.
func (w *workload) read(reader holder, position string) string {
	mail := w.insist(reader.token, "GET "+reader.path("/inbox?wait=1s&limit=100"), "", []string{"Parley-Position: " + position})
	if !mail.Get("items.0").Exists() {
		return position
	}
	for _, item := range mail.Get("items").Array() {
		w.deliver(messageRead, reader.id, item)
	}
	return cmp.Or(w.ack(reader, mail).header.Get("Parley-Position"), position)
}

func (w *workload) ack(reader holder, mail reply) reply {
	return w.insist(reader.token, "POST "+reader.path("/inbox/ack"), `{"cursor":`+mail.at("cursor")+`}`, nil)
}

// call waits for its outcome, which keeps the calls from outrunning the worker.
func (w *workload) call(caller holder, label string) {
	placed := w.insist(caller.token, "POST /v1/calls", callBody("worker.work", `"`+label+`"`), keyed(label))
	if !placed.ok() {
		return
	}
	w.acknowledge(callPlaced, label, placed.Get("id").Str)
	for state := placed; state.ok() && !w.witness(state.Result); {
		state = w.insist(caller.token, "GET /v1/calls/"+placed.Get("id").Str+"?wait=1s", "", nil)
	}
}

func (w *workload) post(h hook, label string, random *rand.Rand) {
	atOnce(1+random.IntN(2), func(int) {
		if posted := w.insist(h.secret, "POST /hooks/"+h.id, `{"label":"`+label+`"}`, keyed(label)); posted.ok() {
			w.acknowledge(webhookPosted, label, posted.Get("id").Str)
		}
	})
	// A webhook waits for nothing, and costs the rig the most.
	time.Sleep(2 * thinkTime)
}

// work ends each call on offer in rival ways at once: with two results, and sometimes a cancel.
func (w *workload) work(worker, admin holder, random *rand.Rand) {
	mail := w.insist(worker.token, "GET "+worker.path("/inbox?wait=1s&limit=16"), "", nil)
	if !mail.Get("items.0").Exists() {
		return
	}
	offers := mail.Get(`items.#(type=="parley.call.requested.v1")#.data`).Array()
	rivals := 2 + random.IntN(2)
	atOnce(len(offers), func(i int) {
		id, attempt := offers[i].Get("call_id").Str, offers[i].Get("attempt").Int()
		route := "POST /v1/calls/" + id
		w.insist(worker.token, route+"/claim", "", nil, "call_ended", "stale_attempt")
		atOnce(rivals, func(rival int) {
			if rival == 2 {
				if state := w.insist(admin.token, route+"/cancel", "", nil, "call_ended"); state.ok() {
					w.witness(state.Result)
				}
				return
			}
			result := fmt.Sprintf(`{"attempt":%d,"result":%d}`, attempt, rival)
			if w.insist(worker.token, route+"/result", result, nil, "call_ended", "stale_attempt").ok() {
				// The answer does not repeat the result. Its success says that this one holds.
				w.witness(gjson.Parse(fmt.Sprintf(`{"id":%q,"status":"succeeded","result":%d}`, id, rival)))
			}
		})
	})
	w.ack(worker, mail)
}

// seekApproval races a yes with an early use, and sometimes with a no. Then three try to use it at once.
func (w *workload) seekApproval(bot, person holder, label string, random *rand.Rand) {
	decided := w.insist(bot.token, "POST /v1/authorize", `{"tool":"stripe","action":"refund","resource":"`+label+`"}`, keyed(label))
	if !decided.ok() {
		return
	}
	a := asked{decided.Get("approval.id").Str, decided.Get("action_hash").Str}
	w.acknowledge(approvalAsked, label, a.id)
	for phase, verbs := range [][]string{[]string{"approve", "consume", "reject"}[:2+random.IntN(2)], {"consume", "consume", "consume"}} {
		atOnce(len(verbs), func(i int) {
			by := person
			if verbs[i] == "consume" {
				by = bot
			}
			key := keyed(fmt.Sprint(label, "-", phase, i))
			w.attempt(a.id, verbs[i], w.insist(by.token, a.route(verbs[i]), a.body(), key, "already_decided", "not_approved", "approval_used"))
		})
	}
}

// publish sends a few messages without waiting between them, and all again unless all are confirmed.
func (w *workload) publish(talker *amqpAgent, label string) {
	labels := []string{label + "a", label + "b", label + "c"}
	for ; !w.over(); time.Sleep(retryPause) {
		if w.confirmed(talker, labels) {
			for _, label := range labels {
				w.acknowledge(amqpSent, label, "")
			}
			time.Sleep(thinkTime)
			return
		}
		if talker.channel.IsClosed() {
			_ = talker.dial() // It fails while the broker is down.
		}
	}
}

func (w *workload) confirmed(talker *amqpAgent, labels []string) bool {
	var confirms []*amqp.DeferredConfirmation
	for _, label := range labels {
		confirm, err := talker.channel.PublishWithDeferredConfirm("parley.in", talker.id+".multicast.read", false, false,
			amqp.Publishing{DeliveryMode: amqp.Persistent, MessageId: label, Body: []byte(`"` + label + `"`)})
		if err != nil {
			return false
		}
		confirms = append(confirms, confirm)
	}
	return !slices.ContainsFunc(confirms, func(confirm *amqp.DeferredConfirmation) bool {
		acked, err := confirm.WaitContext(w.aborted)
		return err != nil || !acked
	})
}

// listen consumes until the connection ends, and then dials again.
func (w *workload) listen(listener *amqpAgent) {
	if deliveries, err := listener.channel.ConsumeWithContext(w.aborted, listener.queue, "", false, false, false, false, nil); err == nil {
		for d := range deliveries {
			w.deliver(amqpRead, listener.id, gjson.ParseBytes(d.Body))
			_ = d.Ack(false) // If it is lost, the message comes again.
		}
	}
	for !w.over() && listener.dial() != nil {
		time.Sleep(retryPause)
	}
}
