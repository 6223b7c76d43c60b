package permissions

import (
	"strings"
	"time"

	"pgregory.net/rapid"

	"example.com/tandem/model/access"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
)

// Each topic ends in a word that no filter or rule holds, so finding it on a wire
// means that the topic was revealed. All have one length, for the forger's sake.
var (
	topics     = []string{"a/x/TOPIC1", "a/y/TOPIC2", "b/x/TOPIC3", "b/y/TOPIC4", "$/x/TOPIC5"}
	forgeries  = []string{"a/x/FORGED", "a/y/FORGED", "b/x/FORGED", "$/x/FORGED"}
	users      = []string{"ann", "bob", "cy", ""}
	everything = []topic.Filter{access.Everything}
	filters    = []topic.Filter{
		access.Everything, {Pattern: "#"}, {Pattern: "a/#"}, {Pattern: "+/x/+"}, {Pattern: "b/y/+"}, {Pattern: "$/#"},
		{Dialect: topic.Prefix, Pattern: "a/y"}, {Dialect: topic.Prefix, Pattern: "b"}, {Dialect: topic.AMQP, Pattern: "*"},
	}
)

// payloadFor begins every payload on a topic. The sender's name follows it.
func payloadFor(name string) string { return "secret of " + strings.ToLower(name) + " from " }

// plan is one run. Its fields are exported so that a failure prints them.
type plan struct {
	Seed   uint64
	Mode   message.Mode
	Grants map[string]access.Grant
	Roles  []role
	Faults []fault
}

type role struct {
	User    string
	Filters []topic.Filter
	Topics  []string
	Forges  string
	// Late subscribes after the publishers have registered, not before.
	Late bool
}

type fault struct {
	Kind   string
	Victim int
	At     time.Duration
}

func drawPlan(t *rapid.T) plan {
	filter := rapid.SampledFrom(filters)
	scope := rapid.Custom(func(t *rapid.T) access.Scope {
		return access.Scope{
			Allow: rapid.SliceOfN(filter, 0, 3).Draw(t, "allow"),
			Deny:  rapid.SliceOfN(rapid.SampledFrom(filters[2:8]), 0, 1).Draw(t, "deny"),
		}
	})
	p := plan{
		Seed:   rapid.Uint64().Draw(t, "seed"),
		Mode:   rapid.SampledFrom([]message.Mode{message.Direct, message.Routing}).Draw(t, "mode"),
		Grants: map[string]access.Grant{},
	}
	for _, user := range users {
		p.Grants[user] = access.Grant{Publish: scope.Draw(t, "publish"), Subscribe: scope.Draw(t, "subscribe")}
	}
	p.Roles = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) role {
		return role{
			User:    rapid.SampledFrom(users).Draw(t, "user"),
			Filters: rapid.SliceOfN(filter, 1, 2).Draw(t, "filters"),
			Topics:  rapid.SliceOfNDistinct(rapid.SampledFrom(topics), 1, 4, rapid.ID).Draw(t, "topics"),
			Forges:  rapid.SampledFrom(append(make([]string, 6), forgeries...)).Draw(t, "forges"),
			Late:    rapid.Bool().Draw(t, "late"),
		}
	}), 2, 5).Draw(t, "roles")
	p.Faults = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) fault {
		return fault{
			Kind:   rapid.SampledFrom([]string{"restart", "reset", "partition", "crash"}).Draw(t, "kind"),
			Victim: rapid.IntRange(0, len(p.Roles)-1).Draw(t, "victim"),
			At:     time.Duration(rapid.IntRange(0, 5000).Draw(t, "at")) * time.Millisecond,
		}
	}), 0, 2).Draw(t, "faults")
	return p
}
