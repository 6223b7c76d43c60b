package broker

import (
	"github.com/prometheus/client_golang/prometheus"

	"example.com/tandem/model/status"
)

// statusMetrics is one status as a prometheus.Collector. No label's value comes
// from a user, so the number of series is fixed.
type statusMetrics Status

// Describe says nothing, which leaves the registry to check what is collected.
func (statusMetrics) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (m statusMetrics) Collect(metrics chan<- prometheus.Metric) {
	info := prometheus.NewDesc("tandem_info", "The broker's mode.", nil, prometheus.Labels{"mode": m.Mode.String()})
	metrics <- prometheus.MustNewConstMetric(info, prometheus.GaugeValue, 1)
	for _, section := range append([]status.Section{{Figures: totalFigures(m.Totals)}}, m.Sections...) {
		for _, figure := range section.Figures {
			name, kind := prometheus.BuildFQName("tandem", section.Name, figure.Name), prometheus.GaugeValue
			if figure.Counter {
				name, kind = name+"_total", prometheus.CounterValue
			}
			metrics <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, figure.Help, nil, nil), kind, figure.Value)
		}
	}
}

func totalFigures(t *status.Totals) []status.Figure {
	gauge := func(name string, value int, help string) status.Figure {
		return status.Figure{Name: name, Help: help, Value: float64(value)}
	}
	counter := func(name string, value uint64, help string) status.Figure {
		return status.Figure{Name: name, Help: help, Value: float64(value), Counter: true}
	}
	return []status.Figure{
		gauge("peers", t.Peers, "Native clients and stock sockets."),
		gauge("peers_silent", t.SilentPeers, "Peers that have no connection or did not answer."),
		gauge("topics", t.Topics, "Topics that have publishers."),
		gauge("subscriptions", t.Subscriptions, "Live subscriptions."),
		gauge("subscriptions_holding", t.Holding, "Subscriptions that are making publishers wait."),
		gauge("subscriptions_stalled", t.Stalled, "Subscriptions that have stopped consuming."),
		gauge("direct_links", t.DirectLinks, "Pairs of a direct publisher and a subscription."),
		gauge("direct_links_down", t.DownLinks, "Such pairs with no connection."),
		gauge("queued_bytes", t.QueuedBytes, "Bytes that wait in subscriptions' queues, at the broker and at clients."),
		counter("messages_published", t.Published, "Messages published."),
		counter("messages_delivered", t.Delivered, "Messages handed to subscribers."),
		counter("messages_dropped", t.Dropped, "Messages that subscriptions lost to a full queue."),
		counter("messages_refused", t.Refused, "Messages from stock sockets that were not permitted or too large."),
	}
}
