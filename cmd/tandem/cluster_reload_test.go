//go:build unix

package main

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestAClustersReloadedRulesOutliveItsLeader(t *testing.T) {
	t.Parallel()
	const settings = `
users:
  - {name: feed, token-file: feed.token, publish: true, subscribe: true, admin: true}
  - {name: desk, token-file: desk.token, subscribe: [%s]}
`
	const refusal = `user desk may not subscribe to "prices/#"`
	s, names := newSecuredSite(t, fmt.Sprintf(settings, "prices/#, news/#")), []string{"a", "b", "c"}
	s.replace("desk.token", "desk-secret")
	addresses, pairs := placeMembers(t, names)
	members := map[string]*process{}
	for _, name := range names {
		members[name] = s.start(fmt.Sprintf("broker --config broker.yaml --name %s --data %[1]s --bootstrap --cluster %s", name, strings.Join(pairs, ",")))
	}
	var leader string
	for _, member := range members {
		leader = member.awaitStderr(`has a leader" leader=(\w)`)[1]
	}
	at := "TANDEM_BROKER=" + strings.Join(addresses, ",")
	feed, desk := at+" TANDEM_TOKEN=feed-secret ", at+" TANDEM_TOKEN=desk-secret "
	s.start(feed + "queue create news --bind news/#").expectExit(0)
	prices := s.start(desk + "sub prices/#")
	prices.awaitStderr("ready")

	for _, member := range members {
		s.reload(member, fmt.Sprintf(settings, "news/#"))
	}
	prices.expectExit(1).awaitStderr(refusal)
	members[leader].signal(os.Kill)
	s.start(feed + "pub news/a headline --confirm").expectExit(0)
	s.start(desk + "sub prices/#").expectExit(1).awaitStderr(refusal)
	s.start(desk + "sub --queue news --count 1").expectExit(0).awaitStdout("headline")
}
