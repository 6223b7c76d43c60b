package client_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/certtest"
	"example.com/tandem/impl/client"
)

var clusterJob = client.Message{Topic: "jobs"}

func (s *site) fillJobs(c *client.Client, count int) {
	s.Helper()
	s.createQueue(c, client.QueueConfig{Name: "jobs"})
	s.confirm(c, clusterJob, jobTexts(0, count)...)
}

func TestClusterServesThroughAFailover(t *testing.T) {
	for _, mode := range modes {
		t.Run(mode.String(), func(t *testing.T) {
			c := newTrio(t, broker.Config{Mode: mode}).found()
			leader, follower := c.awaitVoters(3)
			publisher, subscriber := c.join(c.addresses[leader]), c.join(c.addresses[follower])
			sub := c.subscribe(subscriber, "news")
			c.publish(publisher, "news", "before")
			c.expect(sub, "before")
			c.fillJobs(publisher, 5)

			c.leave(leader)
			c.confirm(publisher, clusterJob, jobTexts(5, 10)...)
			c.expectJobs(subscriber, jobTexts(0, 10))
			later := c.subscribe(subscriber, "later")
			c.publish(publisher, "later", "after")
			c.expect(later, "after")
		})
	}
}

func TestClusterMinorityRefuses(t *testing.T) {
	c := newTrio(t, broker.Config{}).found()
	user := c.join(c.all())
	c.fillJobs(user, 1)
	c.leave("a")
	c.leave("b")
	c.await("a refusal", func() bool {
		early, err := client.Connect(c.ctx, c.addresses["c"], client.WithLogger(silent))
		if err == nil {
			_ = early.Close(c.ctx) // The last member had yet to notice.
		}
		return errors.Is(err, client.ErrUnavailable) && strings.Contains(err.Error(), "minority")
	})
	c.await("the user to be refused", func() bool {
		_, err := user.Queue(c.ctx, "jobs")
		return err != nil
	})
	if _, err := user.PublishConfirmed(c.ctx, clusterJob); !errors.Is(err, client.ErrUnavailable) {
		t.Fatalf("a publish to a minority gave %v", err)
	}
	if found, err := client.ClusterStatus(c.ctx, c.all()); err != nil || found.Leader != "" || found.Trouble == "" {
		t.Fatalf("a minority's status is %+v, %v", found, err)
	}
	c.must(c.try("a", false))
	c.expectJobs(c.join(c.all()), jobTexts(0, 1))
}

func TestClusterRebuildsEveryDiskInTurn(t *testing.T) {
	c := newTrio(t, broker.Config{}).found()
	c.fillJobs(c.join(c.all()), 40)
	for _, name := range []string{"a", "b", "c"} {
		c.leave(name)
		c.place(name)
		c.must(c.try(name, false))
		c.awaitVoters(3)
	}
	c.expectJobs(c.join(c.all()), jobTexts(0, 40))
}

func TestClusterChangesItsMembers(t *testing.T) {
	c := newTrio(t, broker.Config{}).found()
	user := c.join(c.all())
	c.fillJobs(user, 3)
	c.place("d")
	_, err := client.AddMember(c.ctx, c.addresses["a"], "d", c.addresses["d"])
	c.must(err)
	c.must(c.try("d", false))
	leader, _ := c.awaitVoters(4)
	_, err = client.RemoveMember(c.ctx, c.all(), leader)
	c.must(err)
	c.leave(leader)
	_, follower := c.awaitVoters(3)

	c.leave(follower)
	leader, _ = c.awaitVoters(2)
	if _, err := client.RemoveMember(c.ctx, c.all(), leader); !errors.Is(err, client.ErrInvalid) {
		t.Fatalf("a removal that would leave no majority gave %v", err)
	}
	c.expectJobs(user, jobTexts(0, 3))
}

func TestClusterGrowsFromABackup(t *testing.T) {
	c := newTrio(t, broker.Config{})
	single := newDurableSite(t)
	single.fillJobs(single.connect(), 20)
	var backup bytes.Buffer
	c.must(client.Backup(c.ctx, single.broker.Address(), &backup))
	if err := broker.Restore(c.ctx, c.dirs["b"], bytes.NewReader(backup.Bytes()[:backup.Len()-1])); !errors.Is(err, client.ErrInvalid) {
		t.Fatalf("a backup that is cut short gave %v", err)
	}
	c.must(broker.Restore(c.ctx, c.dirs["b"], bytes.NewReader(backup.Bytes())))
	if err := broker.Restore(c.ctx, c.dirs["b"], &backup); !errors.Is(err, client.ErrInvalid) {
		t.Fatalf("a restore over data gave %v", err)
	}
	if err := c.try("b", false); !errors.Is(err, client.ErrInvalid) {
		t.Fatalf("joining with data gave %v", err)
	}
	c.must(c.try("b", true))
	c.must(c.try("a", true))
	c.must(c.try("c", false))
	c.awaitVoters(3)
	c.leave("b")

	backup.Reset()
	c.must(client.Backup(c.ctx, c.all(), &backup))
	c.expectJobs(c.join(c.all()), jobTexts(0, 20))
	dir := t.TempDir()
	c.must(broker.Restore(c.ctx, dir, &backup))
	single = newSite(t, broker.Config{Data: dir})
	single.expectJobs(single.connect(), jobTexts(0, 20))
}

func TestClusterMemberRefusesTheWrongSettings(t *testing.T) {
	c := newTrio(t, broker.Config{})
	c.must(c.try("a", true))
	c.leave("a")
	c.dirs["b"] = c.dirs["a"]
	_, alone := broker.Start(c.ctx, broker.Config{Listen: "127.0.0.1:0", Data: c.dirs["a"], Logger: silent})
	for want, err := range map[string]error{"first start only": c.try("a", true), "belongs to member a": c.try("b", false), "--cluster": alone} {
		if !errors.Is(err, client.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestClusterLinksAreAuthenticated(t *testing.T) {
	authority, all := certtest.NewAuthority(), broker.AllTopics()
	config := broker.Config{TLS: authority.Server(false), Access: &broker.Access{Users: []broker.User{
		{Name: "app", Tokens: []string{"the-application's-token"}, Permissions: broker.Permissions{Publish: all, Subscribe: all}},
		{Name: "root", Tokens: []string{"the-administrator's-token"}, Permissions: broker.Permissions{Publish: all, Subscribe: all, Admin: all}},
	}}}
	config.TLS.RootCAs = authority.Client("root").RootCAs
	secure := client.WithTLS(authority.Client("root"))
	c := newTrio(t, config, secure, client.WithToken("the-administrator's-token")).found()
	c.fillJobs(c.join(c.all()), 1)
	app := client.WithToken("the-application's-token")
	leader, _ := c.awaitVoters(3)
	_, removal := client.RemoveMember(c.ctx, c.all(), "a", secure, app)
	for _, err := range []error{removal, client.Backup(c.ctx, c.addresses[leader], new(bytes.Buffer), secure, app)} {
		if !errors.Is(err, client.ErrDenied) {
			t.Errorf("a user who is no admin got %v", err)
		}
	}
}
