package main

import (
	"bytes"
	"os"
	"syscall"
	"testing"

	"example.com/tandem/impl/client"
)

func TestQueuesFollowReloadedLimitsAndRights(t *testing.T) {
	t.Parallel()
	flags := sharedBroker(t)
	b := startBroker(t, flags...)
	root, tenant := connectQueueUser(t, b.address, "root"), connectQueueUser(t, b.address, "tenant")
	reload := func(old, replacement, logged string) {
		settings, err := os.ReadFile(flags[1])
		root.expect(err, nil)
		root.expect(os.WriteFile(flags[1], bytes.Replace(settings, []byte(old), []byte(replacement), 1), 0o600), nil)
		b.signal(syscall.SIGHUP)
		b.awaitStderr(logged)
	}
	fillTenant(tenant)
	m := client.Message{Topic: "tenant/a", Payload: make([]byte, 1000)}
	root.confirm(m, client.ErrQueueFull)
	reload("queues: 2, stored-bytes: 10000", "queues: 3, stored-bytes: 20000", "reloaded")
	root.confirm(m, nil)

	// An admin's exclusive queue may refuse messages, but only while its user is an admin.
	tenant.create(client.QueueConfig{Name: "tiny", Exclusive: true, MaxBytes: 1}, "tenant/a", nil)
	root.confirm(m, client.ErrQueueFull)
	reload("admin: tenant/#, ", "", "(?s)reloaded.*reloaded")
	root.confirm(m, nil)
	tenant.expectBacklog("first", 7)
}
