package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/incident"
	"github.com/parley/parley/domain/packaging"
)

// outcomes counts how things have turned out, by the events that this node stores.
type outcomes struct {
	byType            map[string]prometheus.Counter
	decisions, alerts *prometheus.CounterVec
	crashes           prometheus.Counter
}

// newOutcomes publishes each counter from 0, since Prometheus would miss the rise of one that began at 1.
func newOutcomes(with promauto.Factory) outcomes {
	o := outcomes{byType: map[string]prometheus.Counter{}}
	count := func(name, help string, byStatus map[string]event.Fact) {
		counters := with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{"status"})
		for status, fact := range byStatus {
			o.byType[fact.Header().Type] = counters.WithLabelValues(status)
		}
	}
	count("parley_calls_ended_total", "Calls that have ended.", map[string]event.Fact{
		"succeeded": call.Succeeded{}, "failed": call.Failed{}, "cancelled": call.Cancelled{}, "timed_out": call.TimedOut{},
	})
	count("parley_approvals_total", "Approvals that have come to a status.", map[string]event.Fact{
		"pending": approval.Requested{}, "approved": approval.Approved{}, "rejected": approval.Rejected{},
		"expired": approval.Expired{}, "withdrawn": approval.Withdrawn{},
	})
	count("parley_action_tries_total", "Tries of actions that have come to a status.", map[string]event.Fact{
		"begun": action.Begun{}, "succeeded": action.Succeeded{}, "failed": action.Failed{}, "in_doubt": action.InDoubt{}, "resolved": action.Resolved{},
	})
	o.crashes = with.NewCounter(prometheus.CounterOpts{Name: "parley_package_crashes_total", Help: "Processes of packages that have ended unasked, or could not start."})
	o.decisions = with.NewCounterVec(prometheus.CounterOpts{Name: "parley_decisions_total", Help: "Decisions of policy."}, []string{"decision"})
	for _, decision := range []guard.Outcome{guard.Allow, guard.RequireApproval, guard.Deny} {
		o.decisions.WithLabelValues(string(decision))
	}
	o.alerts = with.NewCounterVec(prometheus.CounterOpts{Name: "parley_alerts_total", Help: "Alerts that have been raised."}, []string{"rule"})
	for _, rule := range incident.Rules() {
		o.alerts.WithLabelValues(string(rule))
	}
	return o
}

func (o outcomes) count(e *event.Event) {
	switch fact := e.Fact.(type) {
	case nil:
	case guard.Decided:
		o.decisions.WithLabelValues(string(fact.Decision)).Inc()
	case incident.Alert:
		o.alerts.WithLabelValues(string(fact.Rule)).Inc()
	case packaging.NotStarted:
		o.crashes.Inc()
	case packaging.Exited:
		if !fact.RestartAt.IsZero() {
			o.crashes.Inc()
		}
	default:
		if counter, isCounted := o.byType[e.Type]; isCounted {
			counter.Inc()
		}
	}
}

// MeasureGateway returns the function to call for each request that the gateway has sent to a server.
func (r Registry) MeasureGateway() func(server string, took time.Duration, err error) {
	durations := promauto.With(r.registry).NewHistogramVec(prometheus.HistogramOpts{
		Name: "parley_gateway_request_seconds", Help: "Time that a server behind the gateway took over a request.",
		Buckets: prometheus.ExponentialBuckets(0.005, 4, 9),
	}, []string{"server", "result"})
	return func(server string, took time.Duration, err error) {
		durations.WithLabelValues(server, resultOf(err)).Observe(took.Seconds())
	}
}

func resultOf(err error) string {
	if err != nil {
		return "error"
	}
	return "ok"
}
