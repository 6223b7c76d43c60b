//go:build compat

package compat

import "testing"

// createTunedQueues creates the queues "tuned" and "spare". Between them no two
// settings have the same values, so that two fields cannot swap places unseen.
func createTunedQueues(c client) {
	c.t.Helper()
	c.run("queue", "create", "tuned", "--dialect", "amqp", "--bind", "logs.*.error", "--attribute", "region=eu", "--match", "any",
		"--ack-deadline", "45s", "--min-backoff", "2s", "--max-backoff", "3m", "--max-attempts", "7", "--dead-letter", "failures",
		"--exactly-once", "--retention", "2d", "--max-messages", "900", "--max-bytes", "1MiB", "--overflow", "drop-oldest")
	c.run("queue", "create", "spare", "--catch-all", "--max-messages", "10", "--overflow", "drop-oldest")
}

func expectTunedQueues(c client) {
	c.t.Helper()
	expectJSON(c.t, "the queue's settings", c.json("queue", "show", "tuned"), `{
		"bindings": [{"filter": "logs.*.error", "dialect": "amqp", "attributes": {"region": "eu"}, "match": "any"}],
		"ack_deadline_seconds": 45, "min_backoff_seconds": 2, "max_backoff_seconds": 180, "max_attempts": 7, "dead_letter": "failures",
		"exactly_once": true, "retention_seconds": 172800, "max_messages": 900, "max_bytes": 1048576, "overflow": "drop-oldest",
		"catch_all": false, "exclusive": false}`)
	expectJSON(c.t, "the catch-all queue's settings", c.json("queue", "show", "spare"),
		`{"catch_all": true, "exactly_once": false, "overflow": "drop-oldest", "exclusive": false}`)
}

// declareOrders declares the topic "orders/new", whose schema demands a price.
func declareOrders(c client) {
	c.t.Helper()
	c.run("schema", "create", "order", writeFile(c.t, "order.json", `{"required": ["price"]}`))
	c.run("topic", "create", "orders/new", "--schema", "order")
}

func expectOrdersDeclared(c client) {
	c.t.Helper()
	expectJSON(c.t, "the declared topics", c.json("topic", "show"), `{"topics": [{"name": "orders/new", "schema": "order"}]}`)
	expectJSON(c.t, "the schemas", c.json("schema", "list"),
		`{"schemas": [{"name": "order", "type": "json", "definition": "{\"required\": [\"price\"]}"}]}`)
	c.start("pub", "orders/new", "{}").fails("price")
	c.run("pub", "orders/new", `{"price": 3}`)
}

func TestQueuesServeTheOtherBuild(t *testing.T) {
	eachPairing(t, func(t *testing.T, p pairing) {
		b := startBroker(t, p.broker, p.mode, "--data", t.TempDir())
		c := b.client(p.other)
		c.run("queue", "create", "jobs", "--bind", "jobs/#", "--max-attempts", "2", "--min-backoff", "1ms", "--ack-deadline", "1m")

		payloads := numbered(500)
		ids := c.confirm("jobs/confirmed", payloads)
		expectMessages(t, c.consume("jobs", len(ids)), "jobs/confirmed", payloads, ids)
		c.expectBacklog("jobs", 0)

		// Outside routing mode the publisher forwards a plain message to the broker.
		c.run("pub", "jobs/plain", "plain")
		expectJSON(t, "a plain message", c.consume("jobs", 1)[0], `{"topic": "jobs/plain", "payload": "plain"}`)

		flags := []string{"--deduplication-key", "once", "--priority", "4", "--ordering-key", "k", "--attribute", "a=b"}
		first := c.confirm("jobs/hard", []string{"hard"}, flags...)
		expectSame(t, "the ID of a repeat", c.confirm("jobs/hard", []string{"hard"}, flags...), first)
		expectSame(t, "the deliveries", c.program("nack", "jobs", "2").succeeds(), []string{"hard, attempt 1", "hard, attempt 2"})
		c.run("queue", "redrive", "jobs.dead")
		c.program("reject", "jobs", "1").succeeds()
		expectJSON(t, "the dead letter", c.consume("jobs.dead", 1)[0], `{"payload": "hard", "priority": 4, "ordering_key": "k",
			"attributes": {"a": "b"}, "dead_letter": {"reason": "rejected", "queue": "jobs"}}`)

		c.start("pub", "--mandatory", "nowhere", "lost").fails("queue")
		b.stop()
	})
}

func TestTheOtherBuildManagesQueuesAndTopics(t *testing.T) {
	eachPairing(t, func(t *testing.T, p pairing) {
		b := startBroker(t, p.broker, p.mode, "--data", t.TempDir())
		c := b.client(p.other)

		// The broker's own build reads the settings too, because a field that a
		// client both wrote and read wrongly would look right to that client.
		createTunedQueues(c)
		expectTunedQueues(c)
		expectTunedQueues(b.client(p.broker))
		c.run("queue", "apply", writeFile(t, "queues.yaml", "version: 1\nqueues: [{name: tuned, bind: moved/#}, {name: added, bind: moved/#}]"))
		c.confirm("moved/here", numbered(3))
		c.run("queue", "purge", "added")
		expectJSON(t, "the queues", c.json("queue", "list"),
			`{"queues": [{"name": "added", "messages": 0}, {"name": "spare", "messages": 0}, {"name": "tuned", "messages": 3}]}`)
		c.run("queue", "delete", "tuned")
		c.start("queue", "show", "tuned").fails("tuned")

		declareOrders(c)
		expectOrdersDeclared(c)
		c.run("topic", "delete", "orders/new")
		c.run("schema", "delete", "order")
		c.run("pub", "orders/new", "{}")
	})
}
