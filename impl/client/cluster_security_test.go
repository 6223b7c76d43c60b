package client_test

import (
	"bytes"
	"log/slog"
	"regexp"
	"slices"
	"sync"
	"testing"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/certtest"
	"example.com/tandem/impl/client"
	"example.com/tandem/model/status"
)

// memberLog is a log that can be read while it is written.
type memberLog struct {
	mutex sync.Mutex
	text  bytes.Buffer
}

func (l *memberLog) Write(line []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.text.Write(line)
}

func (l *memberLog) has(pattern string) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return regexp.MustCompile(pattern).Match(l.text.Bytes())
}

func TestClusterRefusesAMemberWithTheWrongCredentials(t *testing.T) {
	const rootToken, appToken = "the-administrator's-token", "the-application's-token"
	authority, all := certtest.NewAuthority(), broker.AllTopics()
	foreign := certtest.NewAuthority().Client("broker")
	foreign.RootCAs = authority.Pool
	admin := broker.Permissions{Publish: all, Subscribe: all, Admin: all}
	byToken := &broker.Access{Users: []broker.User{
		{Name: "app", Tokens: []string{appToken}, Permissions: broker.Permissions{Publish: all, Subscribe: all}},
		{Name: "root", Tokens: []string{rootToken}, Permissions: admin},
	}}
	byCertificate := &broker.Access{Users: []broker.User{{Name: "broker", Permissions: admin}}}
	for name, test := range map[string]struct {
		access *broker.Access
		wrong  broker.Cluster
		cause  string
	}{
		"foreign certificate": {nil, broker.Cluster{TLS: foreign}, "certificate"},
		"unlisted name":       {byCertificate, broker.Cluster{TLS: authority.Client("stranger")}, "no user for the certificate"},
		"unknown token":       {byToken, broker.Cluster{Token: "nobody's-token"}, "does not know this token"},
		"no admin":            {byToken, broker.Cluster{Token: appToken}, "administer"},
	} {
		t.Run(name, func(t *testing.T) {
			config, login := broker.Config{TLS: authority.Server(true), Access: test.access}, []client.Option{client.WithTLS(authority.Client("broker"))}
			config.TLS.RootCAs = nil
			if test.access == byToken { // Members fall back on ClientCAs.
				login = append(login, client.WithToken(rootToken))
			}
			c := newTrio(t, config, login...).found()
			user := c.join(c.all())
			c.fillJobs(user, 3)

			c.place("d")
			config, log := c.config, new(memberLog)
			test.wrong.Name, test.wrong.Members = "d", c.addresses
			config.Listen, config.Data, config.Cluster = c.addresses["d"], c.dirs["d"], &test.wrong
			config.Logger = slog.New(slog.NewTextHandler(log, nil))
			refused, err := broker.Start(c.ctx, config)
			c.must(err)
			c.running["d"] = refused
			c.Cleanup(func() { c.leave("d") })
			c.await("a refusal that says "+test.cause, func() bool { return log.has(test.cause) })
			c.leave("d")
			if log.has("linked to a member") {
				t.Error("the refused member was linked")
			}

			c.must(c.try("d", false))
			_, err = client.AddMember(c.ctx, c.addresses["a"], "d", c.addresses["d"], login...)
			c.must(err)
			leader, _ := c.awaitVoters(4)
			c.leave(leader)
			c.expectJobs(user, jobTexts(0, 3))
		})
	}
}

func TestClusterDoesNotTakeInAMemberWithAForeignCertificate(t *testing.T) {
	authority, log := certtest.NewAuthority(), new(memberLog)
	login := client.WithTLS(authority.Client("root"))
	c := newTrio(t, broker.Config{TLS: authority.Server(true)}, login)
	c.config.Logger = slog.New(slog.NewTextHandler(log, nil))
	c.found().place("d")
	c.config.Logger, c.config.TLS = silent, authority.Server(true)
	c.config.TLS.Certificates[0] = certtest.NewAuthority().Issue("broker")
	c.must(c.try("d", false))
	_, err := client.AddMember(c.ctx, c.addresses["a"], "d", c.addresses["d"], login)
	c.must(err)
	c.await("a member to dial it and refuse", func() bool { return log.has(`member=d .*certificate`) })
	found, err := client.ClusterStatus(c.ctx, c.addresses["a"], login)
	c.must(err)
	if !slices.ContainsFunc(found.Members, func(m status.Member) bool { return m.Role == "expected" && !m.Connected }) {
		t.Errorf("the members are %+v", found.Members)
	}
}
