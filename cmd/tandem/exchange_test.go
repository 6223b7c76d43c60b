package main

import (
	"strings"
	"testing"
)

const sampleDefinitions = "testdata/rabbitmq-definitions.json"

func TestRabbitMQsDefinitionsAreAppliedAndListed(t *testing.T) {
	t.Parallel()
	b := startBroker(t, "--in-memory")
	dryRun := b.run(0, "queue", "apply", sampleDefinitions, "--dry-run").stdout.String()
	b.run(0, "vhost", "list").expectStdout("VHOST\n/\n")
	applied := b.run(0, "queue", "apply", sampleDefinitions)
	applied.expectStdout(dryRun)
	applied.awaitStdout(`^create vhost shop
create exchange orders
create exchange tiers in vhost shop
create queue orders.eu
create queue gold in vhost shop
create binding from orders to queue orders.eu with key eu.#
create binding from amq.fanout to exchange tiers in vhost shop
create binding from tiers to queue gold if {"tier":1,"x-match":"all"} in vhost shop
skip exchange later: .*x-delayed-message.*
skip queue history: .*stream.*
skip binding from later to exchange orders: there is no exchange 'later'
skip limits of vhost shop: .*
skip user shop: .*
skip permissions of shop in vhost shop: .*
skip policy expiry: .*
skip shovel to-archive: .*
$`)
	again := b.run(0, "queue", "apply", sampleDefinitions)
	again.awaitStderr("nothing to change")
	again.expectStdout(dryRun[strings.Index(dryRun, "skip "):])

	listing := b.run(0, "exchange", "list")
	listing.awaitStdout(`/ +orders +topic +durable +queue orders.eu +eu.#\n`)
	listing.awaitStdout(`shop +tiers +headers +durable,internal +queue gold +{"tier":1,"x-match":"all"}\n`)
	b.run(0, "exchange", "list", "--vhost", "shop", "--json").awaitStdout(`(?s)^{\s+"exchanges": \[\s+{\s+"vhost": "shop".*"name": "tiers".*"destination": "gold"`)
	b.run(0, "queue", "show", "orders.eu").awaitStdout(`max-messages +1000`)

	conflict := fileWith(t, "conflict.json", `{"exchanges": [{"name": "new", "type": "direct"}, {"name": "orders", "type": "fanout"}]}`)
	b.run(statusFailed, "queue", "apply", conflict).awaitStderr(`exchange orders: already exists with other settings.*'type'`)
	b.run(0, "queue", "apply", conflict, "--vhost", "other").expectStdout("create vhost other\ncreate exchange new in vhost other\ncreate exchange orders in vhost other\n")
	if text := b.run(0, "exchange", "list", "--vhost", "/").stdout.String(); strings.Contains(text, "new") {
		t.Errorf("a refused file has left something behind:\n%s", text)
	}

	b.run(0, "vhost", "delete", "shop")
	b.run(statusFailed, "exchange", "list", "--vhost", "shop").awaitStderr(`"shop": not found`)
	b.run(0, "vhost", "create", "fresh")
	b.run(0, "vhost", "list").expectStdout("VHOST\n/\nfresh\nother\n")
}

func TestAQueueTakesOnlyWhatPassesItsWhere(t *testing.T) {
	t.Parallel()
	b := startBroker(t, "--in-memory")
	b.run(statusBadInput, "queue", "create", "eu", "--bind", "#", "--where", "attributes.region =").awaitStderr("filter")
	b.run(statusBadInput, "queue", "create", "eu", "--where", "attributes:region").awaitStderr("--where narrows a --bind")
	b.run(0, "queue", "create", "eu", "--bind", "orders/#", "--where", `attributes.region = "eu"`)
	b.run(0, "queue", "show", "eu").awaitStdout(`where +attributes.region = "eu"\n`)
	b.pub(0, "", "--confirm", "--attribute", "region=us", "orders/a", "1")
	b.pub(0, "", "--confirm", "--attribute", "region=eu", "orders/b", "2")
	b.run(0, "sub", "--queue", "eu", "--count", "1").expectStdout("orders/b\t2\n")

	file := fileWith(t, "q.yaml", "queues:\n- name: eu\n  bind: orders/#\n  where: NOT attributes:test\n")
	b.run(0, "queue", "apply", file).expectStdout("update eu\n  - where: attributes.region = \"eu\"\n  + where: NOT attributes:test\n")
	b.run(0, "queue", "show", "eu", "--json").awaitStdout(`"where": "NOT attributes:test"`)
}
