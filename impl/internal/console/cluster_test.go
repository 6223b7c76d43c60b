package console_test

import (
	"net/http"
	"os"
	"regexp"
	"slices"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/certtest"
	"example.com/tandem/impl/porttest"
	"example.com/tandem/model/status"
)

// A follower's console reaches the leader with the member's own certificate, which must not lend the caller its rights.
func TestEveryMemberServesTheWholeClusterUnderMutualTLS(t *testing.T) {
	t.Parallel()
	authority, access := certtest.NewAuthority(), rules()
	access.Users = append(access.Users, broker.User{Name: "broker", Permissions: access.Users[0].Permissions}, broker.User{Name: "desk", Permissions: access.Users[2].Permissions})
	members := map[string]string{"a": porttest.Reserve(t), "b": porttest.Reserve(t)}
	sites := map[string]site{}
	for name, at := range members {
		sites[name] = newSite(t, broker.Config{
			Listen: at, HTTP: "https://127.0.0.1:0", Data: t.TempDir(), TLS: authority.Server(true), Access: access, DiskTimeout: patience,
			Cluster: &broker.Cluster{Name: name, Members: members, Bootstrap: true, ElectionTimeout: 3 * time.Second, TLS: authority.Client("broker")},
		})
	}
	with := func(s site, certificate, token string) site {
		s.http = &http.Client{Transport: &http.Transport{TLSClientConfig: authority.Client(certificate), DisableKeepAlives: true}}
		return s.as(token)
	}
	view := await(with(sites["a"], "desk", rootToken), "GET /api/cluster", func(c status.Cluster) bool { return c.Leader != "" && len(c.Members) == 2 })
	follower := sites[view.Members[slices.IndexFunc(view.Members, func(m status.Member) bool { return m.Name != view.Leader })].Name]

	with(follower, "desk", rootToken).has("POST /api/queues", `{"name": "hidden", "bindings": [{"filter": "hidden"}]}`)
	for _, s := range sites {
		with(s, "desk", rootToken).has("GET /api/summary", "", `"serving":true`, "hidden")
		with(s, "desk", readerToken).has("GET /api/queues", "", `"queues":[]`)
		with(s, "", rootToken).expect(http.StatusUnauthorized, "GET /api/queues", "")
	}
	with(sites[view.Leader], "desk", "").has("GET /api/queues", "", `"queues":[]`)
	if answer := with(follower, "desk", "").send("GET /api/queue?name=hidden", ""); answer.StatusCode == http.StatusOK {
		t.Error("a follower has lent its own rights to a certificate")
	}
	with(sites[view.Leader], "desk", rootToken).hasTheMetricsOfTheAlerts()
}

// hasTheMetricsOfTheAlerts needs a cluster with a queue. An alert on a metric that does not exist would never go off.
func (s site) hasTheMetricsOfTheAlerts() {
	alerts, err := os.ReadFile("../../../docs/deploy/alerts.yaml")
	s.must(err)
	names, metrics := regexp.MustCompile(`\btandem_\w+`).FindAllString(string(alerts), -1), s.has("GET /metrics", "")
	for _, name := range names {
		if !regexp.MustCompile(`(?m)^` + name + `[ {]`).MatchString(metrics) {
			s.Errorf("an alert uses %s, which is no metric", name)
		}
	}
	if len(names) == 0 {
		s.Error("the alerts name no metric")
	}
}
