package broker

import (
	"github.com/prometheus/client_golang/prometheus"

	"example.com/tandem/impl/logqueue"
	"example.com/tandem/model/status"
)

// statusMetrics is one status as a prometheus.Collector. No label's value comes
// from a user, so the number of series is fixed.
type statusMetrics struct {
	Status
	log logqueue.Counts
}

// Describe says nothing, which leaves the registry to check what is collected.
func (statusMetrics) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (m statusMetrics) Collect(metrics chan<- prometheus.Metric) {
	info := prometheus.NewDesc("tandem_info", "The broker's mode.", nil, prometheus.Labels{"mode": m.Mode.String()})
	metrics <- prometheus.MustNewConstMetric(info, prometheus.GaugeValue, 1)
	for _, section := range append([]status.Section{{Figures: totalFigures(m.Totals)}, logSection(m.log)}, m.Sections...) {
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
	return []status.Figure{
		status.Gauge("peers", t.Peers, "Native clients and stock sockets."),
		status.Gauge("peers_silent", t.SilentPeers, "Peers that have no connection or did not answer."),
		status.Gauge("topics", t.Topics, "Topics that have publishers."),
		status.Gauge("subscriptions", t.Subscriptions, "Live subscriptions."),
		status.Gauge("subscriptions_holding", t.Holding, "Subscriptions that are making publishers wait."),
		status.Gauge("subscriptions_stalled", t.Stalled, "Subscriptions that have stopped consuming."),
		status.Gauge("direct_links", t.DirectLinks, "Pairs of a direct publisher and a subscription."),
		status.Gauge("direct_links_down", t.DownLinks, "Such pairs with no connection."),
		status.Gauge("queued_bytes", t.QueuedBytes, "Bytes that wait in subscriptions' queues, at the broker and at clients."),
		status.Counter("messages_published", t.Published, "Messages published."),
		status.Counter("messages_delivered", t.Delivered, "Messages handed to subscribers."),
		status.Counter("messages_dropped", t.Dropped, "Messages that subscriptions lost to a full queue."),
		status.Counter("messages_refused", t.Refused, "Messages from stock sockets that were not permitted or too large."),
	}
}

func logSection(lines logqueue.Counts) status.Section {
	return status.Section{Name: "log", Figures: []status.Figure{
		status.Counter("lines_dropped", lines.Dropped, "Log lines that were lost because the log was not being read."),
		status.Counter("lines_suppressed", lines.Suppressed, "Log lines that were over the limit on similar lines."),
	}}
}
