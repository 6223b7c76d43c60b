package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"example.com/tandem/impl/client"
)

// sharedBroker returns the flags of a broker with an admin, a tenant who has limits, and a reader.
func sharedBroker(t *testing.T) []string {
	folder := writeFiles(t, "root", "root-token", "tenant", "tenant-token", "reader", "reader-token", "broker.yaml", `
users:
  - {name: root, token-file: root, publish: true, subscribe: true, admin: true}
  - {name: tenant, token-file: tenant, publish: tenant/#, subscribe: tenant/#, admin: tenant/#, limits: {queues: 2, stored-bytes: 10000}}
  - {name: reader, token-file: reader, subscribe: news/#}
`)
	return []string{"--config", filepath.Join(folder, "broker.yaml"), "--data", t.TempDir()}
}

// queueUser is a client in this process, whose failures end the test.
type queueUser struct {
	*client.Client
	t *testing.T
}

func connectQueueUser(t *testing.T, address, name string) queueUser {
	t.Helper()
	c, err := client.Connect(t.Context(), address, client.WithToken(name+"-token"), client.WithLogger(slog.New(slog.DiscardHandler)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close(t.Context()) }) // The context has ended, so it does not wait.
	return queueUser{c, t}
}

func (u queueUser) expect(err, want error) {
	u.t.Helper()
	if !errors.Is(err, want) {
		u.t.Fatalf("got the error %v, want %v", err, want)
	}
}

func (u queueUser) create(config client.QueueConfig, filter string, want error) {
	u.t.Helper()
	if filter != "" {
		config.Bindings = []client.Binding{{Filter: client.Filter{Pattern: filter}}}
	}
	_, err := u.CreateQueue(u.t.Context(), config)
	u.expect(err, want)
}

func (u queueUser) confirm(m client.Message, want error, options ...client.PublishOption) {
	u.t.Helper()
	_, err := u.PublishConfirmed(u.t.Context(), m, options...)
	u.expect(err, want)
}

func (u queueUser) show(name string) client.QueueInfo {
	u.t.Helper()
	info, err := u.Queue(u.t.Context(), name)
	u.expect(err, nil)
	return info
}

func (u queueUser) expectBacklog(name string, want int64) {
	u.t.Helper()
	if got := u.show(name).Messages; got != want {
		u.t.Fatalf("%s has %d messages, want %d", name, got, want)
	}
}

func (u queueUser) take(name string) *client.Delivery {
	u.t.Helper()
	d, err := u.Take(u.t.Context(), name)
	u.expect(err, nil)
	return d
}

func TestAReaderCannotTakeAnotherQueuesDeadLetters(t *testing.T) {
	t.Parallel()
	b := startBroker(t, sharedBroker(t)...)
	root, reader := connectQueueUser(t, b.address, "root"), connectQueueUser(t, b.address, "reader")
	root.create(client.QueueConfig{Name: "all"}, "#", nil)
	reader.create(client.QueueConfig{Name: "all.dead", Exclusive: true}, "news/#", client.ErrInUse)
	root.confirm(client.Message{Topic: "orders"}, nil)
	root.expect(root.take("all").Reject(t.Context()), nil)

	// The dead letters stay out of its reach once their queue is deleted.
	_, err := root.DeleteQueue(t.Context(), "all")
	root.expect(err, nil)
	reader.create(client.QueueConfig{Name: "all", Exclusive: true}, "news/#", client.ErrDenied)
	root.expect(reader.Close(t.Context()), nil)
	root.expectBacklog("all.dead", 1)
}

func TestARedriveSendsNothingToAReaderWhoHasTakenAName(t *testing.T) {
	t.Parallel()
	b := startBroker(t, sharedBroker(t)...)
	root, reader := connectQueueUser(t, b.address, "root"), connectQueueUser(t, b.address, "reader")
	root.create(client.QueueConfig{Name: "orders", DeadLetter: "failed"}, "orders", nil)
	root.confirm(client.Message{Topic: "orders"}, nil)
	root.expect(root.take("orders").Reject(t.Context()), nil)
	_, err := root.DeleteQueue(t.Context(), "orders")
	root.expect(err, nil)
	reader.create(client.QueueConfig{Name: "orders", Exclusive: true}, "news/#", nil)
	_, err = root.RedriveQueue(t.Context(), "failed")
	root.expect(err, nil)
	root.expectBacklog("failed", 1)
}

func TestAReadersQueueRefusesAndDivertsNothing(t *testing.T) {
	t.Parallel()
	b := startBroker(t, sharedBroker(t)...)
	root, reader := connectQueueUser(t, b.address, "root"), connectQueueUser(t, b.address, "reader")
	reader.create(client.QueueConfig{Name: "tiny", Exclusive: true, MaxBytes: 1}, "news/#", nil)
	news := func(topic string) client.Message { return client.Message{Topic: topic, Payload: []byte("text")} }
	root.confirm(news("news/a"), nil)
	root.confirm(news("news/a"), client.ErrQueueFull, client.Mandatory())

	root.create(client.QueueConfig{Name: "bound"}, "news/a", nil)
	root.create(client.QueueConfig{Name: "rest", CatchAll: true}, "", nil)
	reader.create(client.QueueConfig{Name: "roomy", Exclusive: true}, "news/#", nil)
	root.confirm(news("news/a"), nil, client.Mandatory())
	root.confirm(news("news/b"), nil)
	transaction := root.Begin()
	root.expect(transaction.Publish(news("news/a")), nil)
	_, err := transaction.Commit(t.Context())
	root.expect(err, nil)
	for name, want := range map[string]int64{"bound": 2, "rest": 1, "roomy": 3, "tiny": 0} {
		root.expectBacklog(name, want)
	}
	if refused := reader.show("tiny").Totals.Refused; refused != 5 {
		t.Errorf("the reader is told of %d missed messages, want 5", refused)
	}
}

func TestAReaderLeavesMemoryForOthersTransientMessages(t *testing.T) {
	t.Parallel()
	b := startBroker(t, sharedBroker(t)...)
	root, reader := connectQueueUser(t, b.address, "root"), connectQueueUser(t, b.address, "reader")
	reader.create(client.QueueConfig{Name: "unread", Exclusive: true}, "news/#", nil)
	for range 40 {
		root.confirm(client.Message{Topic: "news/a", Payload: make([]byte, 2<<20), Transient: true}, nil)
	}
	root.expectBacklog("unread", 16)
}

// fillTenant takes the tenant to both its limits. Each message counts for 1,064 bytes.
func fillTenant(tenant queueUser) {
	tenant.create(client.QueueConfig{Name: "first"}, "tenant/a", nil)
	tenant.create(client.QueueConfig{Name: "second"}, "tenant/b", nil)
	for n := range 9 {
		tenant.confirm(client.Message{Topic: "tenant/" + "ab"[n%2:][:1], Payload: make([]byte, 1000)}, nil)
	}
}

func expectTenantAtItsLimits(t *testing.T, address string) {
	root, tenant := connectQueueUser(t, address, "root"), connectQueueUser(t, address, "tenant")
	m := client.Message{Topic: "tenant/a", Payload: make([]byte, 1000)}
	tenant.create(client.QueueConfig{Name: "third"}, "tenant/c", client.ErrLimit)
	tenant.create(client.QueueConfig{Name: "first"}, "tenant/a", nil)
	if _, err := tenant.PublishConfirmed(t.Context(), m); !errors.Is(err, client.ErrQueueFull) || !strings.Contains(err.Error(), `user "tenant", who is at the limit of 10000 stored bytes`) {
		t.Errorf("the refusal does not name the limit: %v", err)
	}
	root.create(client.QueueConfig{Name: "bystander"}, "other", nil)
	root.confirm(client.Message{Topic: "other", Payload: make([]byte, 20000)}, nil)

	tenant.expect(tenant.take("second").Ack(t.Context()), nil)
	tenant.confirm(m, nil)
	tenant.confirm(m, client.ErrQueueFull)
}

func TestAUsersLimitsOutlastARestart(t *testing.T) {
	t.Parallel()
	flags := sharedBroker(t)
	b := startBroker(t, flags...)
	fillTenant(connectQueueUser(t, b.address, "tenant"))
	expectTenantAtItsLimits(t, b.address)
	b.signal(os.Kill)
	b.expectExit(-1)

	b = startBroker(t, flags...)
	expectTenantAtItsLimits(t, b.address)
	tenant := connectQueueUser(t, b.address, "tenant")
	_, err := tenant.DeleteQueue(t.Context(), "first")
	tenant.expect(err, nil)
	tenant.create(client.QueueConfig{Name: "third"}, "tenant/c", nil)
	tenant.confirm(client.Message{Topic: "tenant/c", Payload: make([]byte, 5000)}, nil)
}

func TestABrokerWithNoUsersHasOneSetOfLimits(t *testing.T) {
	t.Parallel()
	b := startBroker(t, "--data", t.TempDir(), "--max-user-queues", "1", "--max-user-stored-bytes", "100")
	b.run(0, "queue", "create", "first", "--bind", "t")
	b.run(statusBadInput, "queue", "create", "second", "--bind", "t").awaitStderr("as many queues as one user may: 1")
	b.pub(0, "", "--confirm", "t", "one")
	b.pub(statusFailed, "", "--confirm", "t", "two").awaitStderr("limit of 100 stored bytes")
}

func TestAReaderListsItsQueuesAcrossPages(t *testing.T) {
	t.Parallel()
	const queues = 1200 // Their long names fill several pages.
	b := startBroker(t, sharedBroker(t)...)
	root, name := connectQueueUser(t, b.address, "root"), func(n int) string { return fmt.Sprintf("%0200d", n) }
	root.expect(inParallel(queues, func(n int) error {
		bindings := []client.Binding{{Filter: client.Filter{Pattern: []string{"news/a", "hidden"}[n%2]}}}
		_, err := root.CreateQueue(t.Context(), client.QueueConfig{Name: name(n), Bindings: bindings})
		_, deadErr := root.CreateQueue(t.Context(), client.QueueConfig{Name: name(n) + ".dead"})
		return errors.Join(err, deadErr)
	}), nil)
	listed, err := connectQueueUser(t, b.address, "reader").Queues(t.Context())
	if err != nil || len(listed) != queues {
		t.Fatalf("%d queues are listed, want %d: %v", len(listed), queues, err)
	}
	for n := 0; n < queues; n += 2 {
		if listed[n].Config.Name != name(n) || listed[n+1].Config.Name != name(n)+".dead" {
			t.Fatalf("queue %d is %q, and then comes %q", n, listed[n].Config.Name, listed[n+1].Config.Name)
		}
	}
}

// inParallel calls work with each number below count, for many at a time, so that they share syncs.
func inParallel(count int, work func(n int) error) error {
	var group errgroup.Group
	group.SetLimit(64)
	for n := range count {
		group.Go(func() error { return work(n) })
	}
	return group.Wait()
}
