package main

import (
	"github.com/spf13/pflag"

	"example.com/tandem/cmd/tandem/internal/flagvalue"
	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/defaults"
	"example.com/tandem/model/gateway/mqtt"
)

func addBrokerGatewayFlags(flags *pflag.FlagSet, config *broker.Config) {
	const more = "; tls://host:port uses --tls-cert; repeatable"
	g, session := &config.Gateways, mqtt.DefaultConfig()
	flags.StringSliceVar(&g.MQTT, "mqtt", nil, "an `address` for MQTT clients"+more)
	flags.StringSliceVar(&g.AMQP, "amqp", nil, "an `address` for AMQP 0-9-1 clients"+more)
	flags.StringSliceVar(&g.STOMP, "stomp", nil, "an `address` for STOMP clients"+more)
	flags.StringSliceVar(&g.WebSocket, "websocket", nil, "an `address` for WebSockets, with MQTT at /mqtt and STOMP at /stomp"+more)
	flags.StringSliceVar(&g.PubSub, "pubsub", nil, "an `address` for Google Pub/Sub's API, by gRPC and REST"+more)
	flags.Var(flagvalue.Count(&g.MQTTBacklogMessages, session.BacklogMessages).Positive(), "mqtt-backlog-messages",
		"the most messages that an MQTT session keeps for an absent client; ten times as many for a connected one")
	flags.Var(flagvalue.Size(&g.MQTTBacklogBytes, session.BacklogBytes).Positive(), "mqtt-backlog-bytes",
		"the most that an MQTT session keeps for an absent client; ten times as much for a connected one")
	flags.Var(flagvalue.Duration(&g.MQTTMaxKeepAlive, session.MaxKeepAlive).Positive(), "mqtt-max-keep-alive",
		"the longest keep-alive that a client of MQTT 5 is granted")
	flags.BoolVar(&config.InMemory, "in-memory", false, "keep queues and sessions in memory in place of --data, for tests and trials; nothing survives the broker")
	flags.Var(flagvalue.Size(&config.Limits.InMemoryBytes, defaults.InMemoryBytes).Positive(), "in-memory-size",
		"how much --in-memory may store before it refuses messages")
}
