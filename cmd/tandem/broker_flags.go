package main

import (
	"github.com/spf13/pflag"

	"example.com/tandem/cmd/tandem/internal/flagvalue"
	"example.com/tandem/cmd/tandem/internal/settings"
	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/defaults"
	core "example.com/tandem/model/broker"
	"example.com/tandem/model/cluster"
	"example.com/tandem/model/server"
)

func addBrokerTimingFlags(flags *pflag.FlagSet, config *broker.Config) {
	defaults := core.DefaultConfig()
	flags.Var(flagvalue.Duration(&config.Heartbeat, defaults.Terms.Heartbeat).Positive(), "heartbeat",
		"the longest that a live peer stays quiet")
	flags.Var(flagvalue.Duration(&config.Lease, 0).Positive(), "lease",
		"the silence after which a peer is dead (default: five heartbeats)")
	flags.Var(flagvalue.Duration(&config.Reach, defaults.Terms.Reach).Positive(), "reach",
		"how long a registration waits for a peer before it goes on without it")
	flags.Var(flagvalue.Duration(&config.Resume, defaults.Terms.Resume).Positive(), "resume",
		"how long messages are kept for a subscriber that is out of contact")
	flags.Var(flagvalue.Duration(&config.Grace, defaults.Grace), "grace",
		"how long to wait, before serving, for an earlier broker's clients")
	flags.Var(flagvalue.Duration(&config.DiskTimeout, server.DefaultDiskTimeout).Positive(), "disk-timeout",
		"how long the disk may answer nothing before the broker is unhealthy and, in a cluster, gives way")
	flags.StringArrayVar(&config.NeverWait, "never-wait", nil,
		"a `filter` for topics on which a slow subscriber gets gaps, and holds no publisher back; repeat for more")
}

func addBrokerLimitFlags(flags *pflag.FlagSet, limits *broker.Limits) {
	defaults := core.DefaultConfig()
	add := func(name string, value flagvalue.Unit[int], usage string) { flags.Var(value.Positive(), name, usage) }
	add("max-payload", flagvalue.Size(&limits.PayloadBytes, defaults.Terms.PayloadBytes), "the largest payload")
	add("max-queue-size", flagvalue.Size(&limits.QueueBytes, defaults.Terms.QueueBytes), "the largest queue that a subscription may ask for")
	add("max-topic-bytes", flagvalue.Size(&limits.TopicBytes, defaults.Terms.TopicBytes), "the longest topic or filter")
	add("max-topic-levels", flagvalue.Count(&limits.TopicLevels, defaults.Terms.Levels), "the most levels in a topic or a filter")
	add("max-members", flagvalue.Count(&limits.MembersPerFilter, defaults.MembersPerFilter), "the most subscriptions with the same filter")
	add("max-clients", flagvalue.Count(&limits.Clients, defaults.Clients), "the most clients")
	add("max-topics", flagvalue.Count(&limits.Topics, defaults.Terms.Topics), "the most topics of one client")
	add("max-subscriptions", flagvalue.Count(&limits.Subscriptions, defaults.Terms.Subscriptions), "the most subscriptions of one client")
	add("max-filters", flagvalue.Count(&limits.Filters, defaults.Terms.Filters), "the most filters of one client")
	add("max-retained", flagvalue.Count(&limits.RetainedValues, defaults.RetainedValues), "the most retained values and wills")
	add("max-retained-bytes", flagvalue.Size(&limits.RetainedBytes, defaults.RetainedBytes), "the most that retained values and wills take together")
	settings.AddUserLimitFlags(flags, &limits.PerUser)
	addSchemaLimitFlags(flags, limits)
}

func addBrokerSecurityFlags(flags *pflag.FlagSet, s *settings.Broker, config *broker.Config) {
	flags.String(settings.FileFlag, "", "a YAML `file` of settings, users and permissions")
	flags.StringVar(&s.TokenFile, "token-file", "",
		"a `file` that holds one token, which every client must show; or set $"+settings.TokenVariable)
	flags.StringVar(&s.Cert, "tls-cert", "", "a PEM `file` with the broker's certificate; clients must then use TLS")
	flags.StringVar(&s.Key, "tls-key", "", "a PEM `file` with that certificate's key")
	flags.StringVar(&s.ClientAuthority, "tls-client-ca", "", "a PEM `file` of authorities; clients must show a certificate from one")
	flags.Var(flagvalue.Duration(&config.HandshakeTimeout, 0).Positive(), "handshake-timeout",
		"how long a peer has to finish its handshake (default: a lease, or at least 5s, for each round trip)")
	flags.Var(flagvalue.Count(&config.Limits.Connections, defaults.Connections).Positive(), "max-connections",
		"the most connections, on all ports together")
	flags.Var(flagvalue.Count(&config.Limits.Handshakes, defaults.Handshakes).Positive(), "max-handshakes",
		"the most handshakes in progress; the slowest gives way to the newest")
}

func addBrokerClusterFlags(flags *pflag.FlagSet, s *settings.Broker) {
	c, defaults := &s.Cluster, cluster.DefaultConfig()
	flags.StringVar(&c.Name, "name", "", "this broker's `name` in --cluster")
	flags.StringSliceVar(&s.Members, "cluster", nil, "the `members` of this broker's cluster, as a=ADDRESS,b=ADDRESS,c=ADDRESS")
	flags.BoolVar(&c.Bootstrap, "bootstrap", false, "found the cluster; for the first start only")
	flags.Var(flagvalue.Duration(&c.ElectionTimeout, defaults.Election).Positive(), "election-timeout",
		"how long a cluster's leader may be silent before it is replaced")
	flags.Var(flagvalue.Size(&c.LogBytes, defaults.RetainBytes).Positive(), "cluster-log",
		"how much of the log is kept for a member that is away")
	flags.StringVar(&s.ClusterTokenFile, "cluster-token-file", "",
		"a `file` with the token to show other members (default: that of the first user who administers everything)")
	flags.StringVar(&s.ClusterAuthority, "cluster-ca", "",
		"a PEM `file` of the authorities behind other members' certificates (default: --tls-client-ca, or the system's)")
}

func addBrokerHTTPFlags(flags *pflag.FlagSet, config *broker.Config) {
	flags.StringVar(&config.HTTP, "http", "",
		"the `address` at which to serve the console, its API, /metrics, /status and /healthz; https://host:port uses --tls-cert")
	flags.StringArrayVar(&config.HTTPHosts, "http-host", nil,
		"a `name` under which browsers may use the console with no token, besides localhost and IP addresses; can be repeated")
	flags.StringArrayVar(&config.MetricsFilters, "metrics-filter", nil,
		"an MQTT `filter` whose messages and bytes /metrics counts apart; can be repeated up to 64 times")
	flags.Var(flagvalue.Count(&config.MetricsQueues, broker.DefaultMetricsQueues), "metrics-queues",
		"how many queues have series of their own in /metrics, those with the largest backlogs first")
}
