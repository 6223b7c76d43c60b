package transcript

import (
	"slices"

	"example.com/tandem/model/machine"
	"example.com/tandem/model/wire"
)

// route is the direction from one node to another.
type route struct{ from, to *Node }

func (w *World) route(l *Line) route { return route{w.Node(l.Word()), w.Node(l.Word())} }

// socket is one end of a connection.
type socket struct {
	node *Node
	id   machine.ConnID
	far  *socket
	port machine.Port

	awake  bool // the machine is owed a PollSend
	paused bool // the machine does not want to read
	// closing says that the machine has closed the socket, with lastBytes to write.
	closing   bool
	lastBytes []byte
	// resetCause is set once the machine is owed a Closed event.
	resetCause string
	// lostBytes says that the stream has a hole, after which nothing can arrive.
	lostBytes bool

	splitter wire.Splitter
	// raftIndex is the last index that a member acknowledged on this socket.
	raftIndex uint64
}

func (n *Node) socket(id machine.ConnID) *socket {
	if i := slices.IndexFunc(n.sockets, func(s *socket) bool { return s.id == id }); i >= 0 {
		return n.sockets[i]
	}
	return nil
}

// connect carries out a Dial effect.
func (n *Node) connect(dial machine.Effect) {
	w := n.world
	i := slices.IndexFunc(w.nodes, func(other *Node) bool { return Address(other.Name) == dial.Address })
	if i < 0 {
		n.handle(machine.Event{Kind: machine.Closed, Conn: dial.Conn, Cause: "no such host"})
		return
	}
	target := w.nodes[i]
	tags := route{n, target}.tags("connections")
	if target.program == nil || w.dropped[route{n, target}] || w.dropped[route{target, n}] {
		w.print(n.Name+" cannot connect to "+target.Name, tags...)
		n.handle(machine.Event{Kind: machine.Closed, Conn: dial.Conn, Cause: "unreachable"})
		return
	}
	w.print(n.Name+" connects to "+target.Name, tags...)
	target.lastAccepted += 2
	near := &socket{node: n, id: dial.Conn, port: dial.Port}
	near.far = &socket{node: target, id: target.lastAccepted, far: near, port: dial.Port}
	n.sockets = append(n.sockets, near)
	target.sockets = append(target.sockets, near.far)
	here, there := Address(n.Name), Address(target.Name)
	target.handle(machine.Event{Kind: machine.Accepted, Conn: near.far.id, Port: dial.Port, Local: there, Remote: here})
	n.handle(machine.Event{Kind: machine.Connected, Conn: near.id, Local: here, Remote: there})
}

// tags returns the given tags, and "members" too for a route between brokers.
func (r route) tags(tags ...string) []string {
	if r.from.isBroker && r.to.isBroker {
		return append(tags, "members")
	}
	return tags
}

func (s *socket) route() route { return route{s.node, s.far.node} }

// serve is the socket's part of its node's turn.
func (s *socket) serve() {
	n, w := s.node, s.node.world
	for s.awake && !s.closing && s.resetCause == "" && !s.far.paused && !w.clogged[s.route()] {
		var out machine.Outgoing
		n.program.PollSend(n.Now(), s.id, &out)
		s.awake = out.Len() > 0
		data := slices.Concat(out.AppendSegments(nil)...)
		n.runUntilIdle()
		s.write(data)
		w.busy = true
	}
	switch {
	case s.closing:
		s.remove()
		if s.resetCause == "" {
			s.write(s.lastBytes)
			w.print(n.Name+" disconnects from "+s.far.node.Name, s.route().tags("connections")...)
			s.far.reset("end of stream")
		}
	case s.resetCause != "":
		s.remove()
		n.handle(machine.Event{Kind: machine.Closed, Conn: s.id, Cause: s.resetCause})
	}
}

func (s *socket) remove() {
	s.node.sockets = slices.DeleteFunc(s.node.sockets, func(other *socket) bool { return other == s })
	s.node.world.busy = true
}

// write prints the frames in data, and gives data to the far end.
func (s *socket) write(data []byte) {
	if len(data) == 0 {
		return
	}
	s.lostBytes = s.lostBytes || s.node.world.dropped[s.route()]
	if _, scripted := s.node.program.(*peer); !scripted {
		s.printFrames(data)
	}
	if far := s.far; !s.lostBytes && !far.closing && far.node.socket(far.id) == far {
		far.node.handle(machine.Event{Kind: machine.Received, Conn: far.id, Data: data})
	}
}

// reset tells s that the far end has gone, unless that news is dropped too.
func (s *socket) reset(cause string) {
	if s.far.lostBytes || s.node.world.dropped[s.far.route()] {
		s.far.lostBytes = true
	} else {
		s.resetCause = cause
	}
}

func (w *World) cut(l *Line) {
	r := w.route(l)
	w.resetWhere(func(s *socket) bool { return s.route() == r || s.far.route() == r })
}

func (w *World) drop(l *Line) { w.dropped[w.route(l)] = true }

func (w *World) partition(l *Line) {
	n := w.Node(l.Word())
	for _, name := range l.Words() {
		other := w.Node(name)
		w.dropped[route{n, other}], w.dropped[route{other, n}] = true, true
	}
}

func (w *World) heal(*Line) {
	clear(w.dropped)
	w.resetWhere(func(s *socket) bool { return s.lostBytes || s.far.lostBytes })
}

func (w *World) resetWhere(chosen func(*socket) bool) {
	for _, n := range w.nodes {
		for _, s := range n.sockets {
			if chosen(s) {
				s.resetCause = "connection reset"
			}
		}
	}
}
