// Package metrics publishes a node's figures for Prometheus.
package metrics

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers/command"
)

// Registry is one node's metrics.
type Registry struct {
	registry *prometheus.Registry
	unread   *prometheus.CounterVec
}

// New returns a registry with the figures of the process and of Go's runtime.
func New() Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return Registry{registry, promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
		Name: "parley_unread_gauges_total", Help: "Times that a gauge was left out of a scrape, because it could not be read.",
	}, []string{"gauge"})}
}

// Handler serves the metrics.
func (r Registry) Handler() http.Handler {
	return promhttp.HandlerFor(r.registry, promhttp.HandlerOpts{})
}

// WatchLag publishes parley_<kind>_lag_seconds for each name that lags returns.
func (r Registry) WatchLag(kind string, lags func() map[string]time.Duration) {
	r.Watch(Gauge{
		Name: kind + "_lag_seconds", Label: kind, Help: "Age of the oldest work that the " + kind + " has not finished.",
		Read: func(context.Context) (map[string]float64, error) {
			seconds := map[string]float64{}
			for name, lag := range lags() {
				seconds[name] = lag.Seconds()
			}
			return seconds, nil
		},
	})
}

// WatchSkipped publishes how many events the views have left out.
func (r Registry) WatchSkipped(skipped func() int64) {
	promauto.With(r.registry).NewCounterFunc(prometheus.CounterOpts{
		Name: "parley_view_skipped_events_total", Help: "Events that the views could not fold and left out.",
	}, func() float64 { return float64(skipped()) })
}

// WatchDrops publishes how often the log has ended a subscription.
func (r Registry) WatchDrops(drops func() int64) {
	promauto.With(r.registry).NewCounterFunc(prometheus.CounterOpts{
		Name: "parley_log_subscription_drops_total", Help: "Subscriptions to EventStoreDB that ended and were made again.",
	}, func() float64 { return float64(drops()) })
}

// WatchLeading publishes whether this node runs the reactors.
func (r Registry) WatchLeading(leading func() bool) {
	r.watchFlag("parley_reactors_running", "1 on the node that runs the reactors.", leading)
}

// WatchContradiction publishes whether the node has found that its log was rewritten.
func (r Registry) WatchContradiction(contradiction func() error) {
	r.watchFlag("parley_log_contradicted", "1 if the log contradicts its last checkpoint.", func() bool { return contradiction() != nil })
}

func (r Registry) watchFlag(name, help string, isSet func() bool) {
	promauto.With(r.registry).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 {
		if isSet() {
			return 1
		}
		return 0
	})
}

// CountHookRefusals returns the function to call for each webhook that is turned away.
func (r Registry) CountHookRefusals() func(source, reason string) {
	refusals := promauto.With(r.registry).NewCounterVec(prometheus.CounterOpts{
		Name: "parley_hook_refusals_total", Help: "Webhooks that a trigger turned away.",
	}, []string{"source", "reason"})
	return func(source, reason string) { refusals.WithLabelValues(source, reason).Inc() }
}

// CountShutOut returns the function to call for each request by an agent that is frozen or revoked.
func (r Registry) CountShutOut() func(agent string) {
	refusals := promauto.With(r.registry).NewCounterVec(prometheus.CounterOpts{
		Name: "parley_shut_out_requests_total", Help: "Requests by agents that are frozen or revoked.",
	}, []string{"agent"})
	return func(agent string) { refusals.WithLabelValues(agent).Inc() }
}

// MeasureLog returns the log with its appends counted and timed.
func (r Registry) MeasureLog(log command.Log) command.Log {
	with := promauto.With(r.registry)
	return measuredLog{
		Log: log, outcomes: newOutcomes(with),
		appends: with.NewCounterVec(prometheus.CounterOpts{
			Name: "parley_appends_total", Help: "Appends to the log. One append can hold many events.",
		}, []string{"result"}),
		events: with.NewCounterVec(prometheus.CounterOpts{
			Name: "parley_appended_events_total", Help: "Events that this node stored, by category of stream.",
		}, []string{"category"}),
		duration: with.NewHistogram(prometheus.HistogramOpts{
			Name: "parley_append_duration_seconds", Help: "Time until an append is durable.",
			Buckets: prometheus.ExponentialBuckets(0.00025, 2, 16),
		}),
	}
}

type measuredLog struct {
	command.Log
	appends, events *prometheus.CounterVec
	duration        prometheus.Histogram
	outcomes        outcomes
}

func (m measuredLog) Append(ctx context.Context, events []event.Event) (event.Position, error) {
	began := time.Now()
	position, err := m.Log.Append(ctx, events)
	m.duration.Observe(time.Since(began).Seconds())
	result := "error"
	if err == nil {
		result = "ok"
		m.events.WithLabelValues(events[0].Stream.Category()).Add(float64(len(events)))
		for i := range events {
			m.outcomes.count(&events[i])
		}
	} else if errors.Is(err, event.ErrConflict) {
		result = "conflict"
	}
	m.appends.WithLabelValues(result).Inc()
	return position, err
}

// MeasureReactors returns the function to call for each message that a reactor has dealt with.
func (r Registry) MeasureReactors() func(reactor string, took time.Duration, err error) {
	durations := promauto.With(r.registry).NewSummaryVec(prometheus.SummaryOpts{
		Name: "parley_reactor_message_seconds", Help: "Time that a reactor spent on its ticks and batches of events.",
	}, []string{"reactor", "result"})
	return func(reactor string, took time.Duration, err error) {
		durations.WithLabelValues(reactor, resultOf(err)).Observe(took.Seconds())
	}
}
