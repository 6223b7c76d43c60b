package broker

import (
	"net/http"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/inspect"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/meter"
	"example.com/tandem/model/status"
)

// DefaultMetricsQueues is how many queues have series of their own unless Config.MetricsQueues says otherwise.
const DefaultMetricsQueues = 200

// metered counts the bytes that a machine receives and sends.
type metered struct {
	machine.Machine
	received, sent atomic.Uint64
}

// Handle implements machine.Machine.
func (m *metered) Handle(now machine.Time, event machine.Event) {
	if event.Kind == machine.Received {
		m.received.Add(uint64(len(event.Data)))
	}
	m.Machine.Handle(now, event)
}

// PollSend implements machine.Machine.
func (m *metered) PollSend(now machine.Time, conn machine.ConnID, out *machine.Outgoing) {
	m.Machine.PollSend(now, conn, out)
	m.sent.Add(uint64(out.Len()))
}

func (b *Broker) serveMetrics(w http.ResponseWriter, r *http.Request) {
	grant, ok := b.admitAdmin(w, r)
	if !ok {
		return
	}
	answer, err := b.ask(r.Context(), "AskMetrics", b.server.AskMetrics, grant, b.http.metricsQueues)
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	lines := b.log.Counts()
	answer.Metrics.Sections = append(answer.Metrics.Sections, status.Section{Name: "log", Figures: []status.Figure{
		status.Counter("lines_dropped", lines.Dropped, "Log lines that were lost because the log was not being read."),
		status.Counter("lines_suppressed", lines.Suppressed, "Log lines that were over the limit on similar lines."),
	}}, status.Section{Name: "network", Figures: []status.Figure{
		status.Counter("received_bytes", b.metered.received.Load(), "Bytes received from clients and members, after their handshakes."),
		status.Counter("sent_bytes", b.metered.sent.Load(), "Bytes sent to clients and members, after their handshakes."),
	}})
	registry := prometheus.NewRegistry()
	registry.MustRegister(scrape{answer.Metrics}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
}

// scrape is one answer as a prometheus.Collector. The only labels with users' text are the
// names of queues and the chosen filters, and both have a limit.
type scrape struct{ *inspect.Metrics }

// Describe says nothing, which leaves the registry to check what is collected.
func (scrape) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (s scrape) Collect(metrics chan<- prometheus.Metric) {
	collect := func(section string, labels prometheus.Labels, figures ...status.Figure) {
		for _, figure := range figures {
			name, kind := prometheus.BuildFQName("tandem", section, figure.Name), prometheus.GaugeValue
			if figure.Counter {
				name, kind = name+"_total", prometheus.CounterValue
			}
			metrics <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, figure.Help, nil, labels), kind, figure.Value)
		}
	}
	collect("", prometheus.Labels{"mode": s.Mode.String()}, status.Gauge("info", 1, "The broker's mode."))
	collect("", nil, totalFigures(s.Totals)...)
	collect("metrics", nil, status.Gauge("queues_omitted", s.QueuesOmitted, "Queues that are beyond the limit on those with series of their own."))
	for _, section := range s.Sections {
		collect(section.Name, nil, section.Figures...)
	}
	for _, filter := range s.Filters {
		collect("filter", prometheus.Labels{"filter": label(filter.Pattern)},
			status.Counter("messages", filter.Messages, "Messages published on the topics that the filter matches."),
			status.Counter("bytes", filter.Bytes, "The size of those messages."))
	}
	for _, queue := range s.Queues {
		collect("queue", prometheus.Labels{"queue": label(queue.Config.Name)}, queueFigures(queue)...)
	}
	for _, latency := range s.Latencies {
		metrics <- histogram(latency)
	}
}

// label returns users' text as a label's value, which must be UTF-8. Names that differ stay different.
func label(text string) string {
	quoted, _ := status.Text(text).MarshalText() // It cannot fail.
	return string(quoted)
}

func histogram(latency meter.Latency) prometheus.Metric {
	count, buckets := uint64(0), map[float64]uint64{}
	for i, inBucket := range latency.Buckets {
		count += inBucket
		if i < len(meter.Bounds) {
			buckets[meter.Bounds[i].Seconds()] = count
		}
	}
	return prometheus.MustNewConstHistogram(prometheus.NewDesc("tandem_"+latency.Name+"_seconds", latency.Help, nil, nil), count, latency.Seconds, buckets)
}

func queueFigures(q durable.QueueInfo) []status.Figure {
	return []status.Figure{
		status.Gauge("backlog_messages", q.Messages, "The queue's messages that are not yet acknowledged."),
		status.Gauge("backlog_bytes", q.Bytes, "The size of those messages."),
		status.Gauge("in_flight_messages", q.InFlight, "The queue's messages that consumers hold."),
		status.Gauge("consumers", q.Consumers, "The queue's attached consumers."),
		status.Counter("queued", q.Totals.Queued, "Messages put in the queue."),
		status.Counter("acked", q.Totals.Acked, "The queue's messages that were acknowledged."),
		status.Counter("retried", q.Totals.Retried, "Failed attempts after which the message stayed in the queue."),
		status.Counter("dead_lettered", q.Totals.DeadLettered, "The queue's messages that were dead-lettered."),
		status.Counter("dropped", q.Totals.Dropped, "The queue's messages that retention, its size limit or a purge removed."),
		status.Counter("refused", q.Totals.Refused, "Messages that the queue turned away at its size limit."),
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
		status.Counter("messages_published", t.Published, "Messages published without confirmation."),
		status.Counter("messages_confirmed", t.Confirmed, "Messages published with confirmation."),
		status.Counter("published_bytes", t.PublishedBytes, "The size of both kinds of message, with their headers."),
		status.Counter("messages_delivered", t.Delivered, "Messages handed to subscribers."),
		status.Counter("messages_dropped", t.Dropped, "Messages that subscriptions lost to a full queue."),
		status.Counter("messages_refused", t.Refused, "Messages from stock sockets that were not permitted or too large."),
	}
}
