package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"example.com/tandem/model/gateway/rabbit/definitions"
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

func TestALargeExportIsAppliedWhole(t *testing.T) {
	t.Parallel()
	const count = 600 // This is more than run together.
	var declared definitions.Definitions
	for i := range count {
		host, name := []string{"/", "other"}[i%2], fmt.Sprint("q", i)
		declared.Queues = append(declared.Queues, definitions.Queue{VirtualHost: host, Name: name, Durable: true})
		declared.Bindings = append(declared.Bindings, definitions.Binding{VirtualHost: host, Source: "amq.direct", Destination: name, DestinationType: "queue"})
	}
	text, err := json.Marshal(declared)
	if err != nil {
		t.Fatal(err)
	}
	b, file := startBroker(t, "--in-memory"), fileWith(t, "large.json", string(text))
	if created := strings.Count(b.run(0, "queue", "apply", file).stdout.String(), "create "); created != 2*count+1 {
		t.Errorf("%d things were created", created)
	}
	b.run(0, "queue", "apply", file).awaitStderr("nothing to change")
}

func TestAQueueFileDeclaresPubSubsResources(t *testing.T) {
	t.Parallel()
	const created = `create projects/shop/topics/failed-orders
create projects/shop/topics/orders
create projects/shop/subscriptions/billing
create projects/audit/subscriptions/all-orders
create archive
  + bind: projects/shop/topics/orders
`
	b := startBroker(t, "--in-memory")
	b.run(0, "queue", "apply", "testdata/pubsub.yaml", "--dry-run").expectStdout(created)
	b.run(0, "queue", "apply", "testdata/pubsub.yaml").expectStdout(created)
	b.run(0, "queue", "apply", "testdata/pubsub.yaml").awaitStderr("nothing to change")
	b.pub(0, "", "--confirm", "--attribute", "region=us", "projects/shop/topics/orders", "1")
	b.pub(0, "", "--confirm", "--attribute", "region=eu", "projects/shop/topics/orders", "2")
	b.run(0, "sub", "--queue", "projects/shop/subscriptions/billing", "--count", "1").expectStdout("projects/shop/topics/orders\t2\n")

	file := fileWith(t, "q.yaml", "project: shop\ntopics: [{name: failed-orders, labels: {team: ops}}]\n")
	b.run(0, "queue", "apply", file).expectStdout("update projects/shop/topics/failed-orders\n  ~ labels\n")
	file = fileWith(t, "q.yaml", "project: shop\nsubscriptions: [{name: lost, topic: missing}]\nqueues: [{name: spared}]\n")
	b.run(statusFailed, "queue", "apply", file).awaitStderr("subscriptions/lost.*not found.*missing")
	b.run(statusFailed, "queue", "show", "spared")
}
