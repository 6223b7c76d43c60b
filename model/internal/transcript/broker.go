package transcript

import (
	"slices"
	"strconv"
	"strings"

	"example.com/tandem/model/cluster"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/server"
)

// broker is a whole server. Scripts reach it only as its driver would.
type broker struct {
	machine.Machine

	server   *server.Server
	member   *cluster.Config // is that of the next incarnation
	node     *Node
	sessions []*session
}

// addBroker starts a broker. With members=(...) it is a member of that cluster,
// and with "bootstrap" one of its founders.
func addBroker(w *World, l *Line) {
	name, config := l.Word(), server.DefaultConfig()
	if members, ok := l.Option("members"); ok {
		membership := cluster.DefaultConfig()
		membership.Name = name
		for _, member := range members {
			membership.Members = append(membership.Members, cluster.Member{Name: member, Address: Address(member)})
		}
		config.Disk, config.Cluster = true, &membership
	}
	l.Fill(&config)
	w.Add(name, func(n *Node) Program {
		if config.Cluster != nil && n.incarnation > 1 {
			config.Cluster.Bootstrap = false
		}
		n.isBroker, config.Seed = true, n.Seed()
		s, err := server.New(config)
		if err != nil {
			w.Fatalf("%v", err)
		}
		s.Handle(n.Now(), machine.Event{Kind: machine.Clock, Wall: publishTime + int64(n.Now())})
		return &broker{Machine: s, server: s, member: config.Cluster, node: n}
	})
}

// Do implements Program. The commands are:
//
//	shutdown                 begins an orderly shutdown
//	pause-disk, resume-disk  hold the disk's requests, and let them go ahead
//	disk-room BYTES          sets the room that the disk reports; 0 is plenty
//	upgrade                  has a member that was started with only-format1 know the newest after its next restart
//	post-succeeds            answers the oldest HTTP request
//	post-fails CAUSE         does so with an error
//	brief-check OUTCOME ...  answers that schema check: valid, invalid, over-limit, failed or deferred
//	full-check OUTCOME ...   does so for the other
//	open NAME [FIELD ...]    opens a session with the edge, as a gateway would
//	NAME ...                 uses that session; see session.go
func (b *broker) Do(l *Line) {
	n := b.node
	switch l.Verb {
	case "shutdown":
		b.server.Shutdown(n.Now())
	case "pause-disk", "resume-disk":
		n.disk.paused = l.Verb == "pause-disk"
	case "disk-room":
		room, err := strconv.ParseInt(l.Word(), 10, 64)
		if err != nil {
			n.world.Fatalf("%v", err)
		}
		n.disk.room = room
	case "upgrade":
		b.member.OnlyFormat1 = false
	case "post-succeeds", "post-fails":
		if len(n.posts) == 0 {
			n.world.Fatalf("%s has no request under way", n.Name)
		}
		token := n.posts[0].Token
		n.posts = n.posts[1:]
		n.handle(machine.Event{Kind: machine.Posted, Token: token, Cause: strings.Join(l.Words(), " ")})
	case "brief-check", "full-check":
		n.answerCheck(l.Verb == "brief-check", l.Words())
	case "open":
		b.openSession(l)
	default:
		i := slices.IndexFunc(b.sessions, func(s *session) bool { return s.name == l.Verb })
		if i < 0 {
			l.Unknown()
		}
		b.sessions[i].do(l)
		n.handle(machine.Event{Kind: machine.Tick})
	}
}

// Poll implements Program.
func (b *broker) Poll() {
	for _, s := range b.sessions {
		if s.poll() {
			// A real gateway acts within an input, after which the server catches up.
			b.node.handle(machine.Event{Kind: machine.Tick})
		}
	}
}
