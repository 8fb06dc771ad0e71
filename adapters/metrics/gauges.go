package metrics

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// readTimeout is half of the time that Prometheus gives a scrape by default.
const readTimeout = 5 * time.Second

// Gauge is a figure that is read at each scrape.
type Gauge struct {
	// Name follows parley_. Label is empty for a figure that is one number, which Read gives under "".
	Name, Label, Help string
	Read              func(context.Context) (map[string]float64, error)
}

// Watch publishes a gauge. One that cannot be read is left out of that scrape, so that it never seems to be 0.
func (r Registry) Watch(g Gauge) {
	var labels []string
	if g.Label != "" {
		labels = []string{g.Label}
	}
	description := prometheus.NewDesc("parley_"+g.Name, g.Help, labels, nil)
	r.registry.MustRegister(collector{description, func(out chan<- prometheus.Metric) {
		ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
		defer cancel()
		values, err := g.Read(ctx)
		if err != nil {
			r.unread.WithLabelValues("parley_" + g.Name).Inc()
			return
		}
		for label, value := range values {
			out <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, value, []string{label}[:len(labels)]...)
		}
	}})
}

// collector is described without being read, unlike a prometheus.CollectorFunc.
type collector struct {
	description *prometheus.Desc
	collect     func(chan<- prometheus.Metric)
}

func (c collector) Describe(out chan<- *prometheus.Desc) { out <- c.description }

func (c collector) Collect(out chan<- prometheus.Metric) { c.collect(out) }
