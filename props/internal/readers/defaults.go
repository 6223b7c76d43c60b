package readers

import (
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/model/cluster"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
	"example.com/tandem/model/server"
	"example.com/tandem/model/topic"
)

// tryDefaults holds the defaults to the values that the manual gives.
func tryDefaults(t *trial) {
	const kibibyte, mebibyte = 1024, 1024 * 1024
	s, c, m, q := server.DefaultConfig(), client.DefaultConfig(), cluster.DefaultConfig(), durable.WithDefaults(durable.QueueConfig{Name: "q"})
	terms := s.Live.Terms
	for _, d := range []struct {
		name      string
		got, want any
	}{
		{"mode", s.Live.Mode, message.Routing}, {"heartbeat", terms.Heartbeat, time.Second}, {"lease", terms.Lease, 5 * time.Second},
		{"reach", terms.Reach, 2 * time.Second}, {"resume", terms.Resume, time.Minute}, {"grace", s.Live.Grace, 500 * time.Millisecond},
		{"payload", terms.PayloadBytes, 16 * mebibyte}, {"queue", terms.QueueBytes, 256 * mebibyte}, {"clients", s.Live.Clients, 65536},
		{"topics", terms.Topics, 65536}, {"subscriptions", terms.Subscriptions, 16384}, {"filters", terms.Filters, 65536},
		{"topic bytes", terms.TopicBytes, 65535}, {"levels", terms.Levels, 1024}, {"members per filter", s.Live.MembersPerFilter, 1_000_000},
		{"uplink window", s.Live.UplinkBytes, mebibyte}, {"marks", s.Live.Marks, 65536},
		{"stock queue", s.Stock.QueueBytes, 8 * mebibyte}, {"stock stall", s.Stock.Stall, time.Second},
		{"redial", c.Redial, 400 * time.Millisecond}, {"batch", c.BatchBytes, 64 * kibibyte}, {"uplink", c.UplinkBytes, mebibyte},
		{"streams", c.Streams, 65536}, {"relaying", c.RelayBytes, 32 * mebibyte},
		{"election", m.Election, 600 * time.Millisecond}, {"log", m.RetainBytes, 16 * mebibyte}, {"held log", m.HoldBytes, 256 * mebibyte},
		{"ack deadline", q.AckDeadline, 10 * time.Second}, {"least back-off", q.MinBackoff, 100 * time.Millisecond},
		{"most back-off", q.MaxBackoff, time.Minute}, {"retention", q.Retention, 7 * 24 * time.Hour}, {"dead letters", q.DeadLetter, "q.dead"},
	} {
		t.equal(d.got, d.want, "the default for %s", d.name)
	}
}

func (t *trial) queueSettings() {
	q := durable.WithDefaults(durable.QueueConfig{Name: "q"})
	check := func() error { return durable.CheckQueue(&q, topic.DefaultLimits()) }
	if t.OneIn(2) {
		t.atAnEnd(check, ranged("ack deadline", &q.AckDeadline, 100*millisecond, 24*hour), ranged("retention", &q.Retention, 0, unbounded),
			ranged("back-off", &q.MinBackoff, 0, int64(q.MaxBackoff)), ranged("back-off", &q.MaxBackoff, int64(q.MinBackoff), 24*hour),
			ranged("attempts", &q.MaxAttempts, 0, unbounded), ranged("messages", &q.MaxMessages, 0, unbounded), ranged("bytes", &q.MaxBytes, 0, unbounded))
		return
	}
	scheme, host, rest := pick(t, "http", "https", "ftp", ""), pick(t, "h", "h:80", ""), pick(t, "", "/a", "?a", "#a", "/a b")
	q.PushEndpoint = scheme + "://" + host + rest
	t.equal(check() == nil, len(scheme) > len("ftp") && host != "" && rest != "/a b", "whether %q is an endpoint", q.PushEndpoint)
}
