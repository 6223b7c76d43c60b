package cluster

import (
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"

	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/piece"
	"example.com/tandem/model/wire"
)

// These bound the frames that wait for one socket. More are dropped, and Raft
// sends again.
const (
	maxOutboxFrames = 4096
	maxOutboxBytes  = 32 << 20
)

// outgoing is a frame that waits for a link.
type outgoing struct {
	parts piece.Sender
	size  int
	// entries is zero unless the frame appends some.
	entries appendKey
}

// appendKey says which entries a frame holds. Within a term, that decides what they are.
type appendKey struct {
	term, after uint64
	count       int
}

// sendRaft reports whether the frame is on its way.
func (c *peerLink) sendRaft(f *Raft) bool {
	backedUp := c.outboxBytes > piece.Bytes(c.service.Env)
	key := appendKey{f.Term, f.Index, len(f.Entries)}
	switch kind := pb.MessageType(f.Type); {
	case backedUp && (kind == pb.MsgHeartbeat || kind == pb.MsgHeartbeatResp):
		// Raft allows any order, and a heartbeat commits only what its receiver has confirmed.
		c.service.Cover("cluster.heartbeat-ahead")
		c.conn.Send(f)
		return true
	case len(f.Entries) == 0:
		return c.send(f)
	case backedUp && c.holds(key):
		return true // Raft repeats a probe at every heartbeat, however large it is.
	}
	return c.queue(f.encodeShared(piece.Bytes(c.service.Env)), key)
}

func (c *peerLink) holds(key appendKey) bool {
	for i := range c.outbox.Len() {
		if c.outbox.At(i).entries == key {
			return true
		}
	}
	return false
}

// send reports whether the frame was queued.
func (c *peerLink) send(frame wire.Frame) bool {
	return c.queue([][]byte{wire.Append(nil, frame)}, appendKey{})
}

func (c *peerLink) queue(parts [][]byte, entries appendKey) bool {
	if c.conn.Closed() || c.outbox.Len() >= maxOutboxFrames || c.outboxBytes >= maxOutboxBytes {
		return false
	}
	frame := outgoing{parts: parts, entries: entries}
	for _, part := range parts {
		frame.size += len(part)
	}
	c.outbox.Push(frame)
	c.outboxBytes += frame.size
	if !c.offered {
		c.offered = true
		c.conn.Offer(c)
	}
	return true
}

// Fill implements link.Source.
func (c *peerLink) Fill(_ *link.Link, out *machine.Outgoing) bool {
	c.offered = c.outbox.Len() > 0
	if !c.offered {
		return false
	}
	frame := c.outbox.At(0)
	if env := c.service.Env; c.peer.Pieces && frame.size > piece.Bytes(env) {
		frame.parts.Fill(env, out)
	} else {
		for _, part := range frame.parts {
			out.AppendShared(part)
		}
		frame.parts = nil
	}
	if len(frame.parts) == 0 {
		c.outboxBytes -= c.outbox.Pop().size
	}
	return true
}

// encodeShared encodes a frame that has entries, and so no Room. The data of an entry of
// more than copyBytes is not copied, but is a part of its own.
func (f *Raft) encodeShared(copyBytes int) (parts [][]byte) {
	if !slices.ContainsFunc(f.Entries, func(e Entry) bool { return len(e.Data) > copyBytes }) {
		return [][]byte{wire.Append(nil, f)}
	}
	head := wire.AppendFields([]byte{byte(KindRaft)}, f, func(c *wire.Codec, f *Raft) {
		f.headFields(c)
		wire.Uint(c, new(len(f.Entries)))
	})
	parts, size := [][]byte{nil, head}, len(head)
	for i := range f.Entries {
		e := &f.Entries[i]
		head = wire.AppendFields(nil, e, entryHeadFields)
		parts, size = append(parts, head, e.Data), size+len(head)+len(e.Data)
	}
	parts[0] = wire.AppendHeader(nil, 0, size)
	return parts
}

// piece takes part of a large frame.
func (c *peerLink) piece(fields []byte) error {
	if n := c.service.node; n != nil && !n.installing && c.peer.ID == n.leader {
		n.heardPiece()
	}
	return c.joiner.Add(fields, c.service.terms.FrameBytes(), c.ownedFrame)
}

// heardPiece lets a piece from the leader stand for a heartbeat that is overdue. On a slow
// link the heartbeat itself may be far behind, among the bytes that the sockets have taken.
func (n *node) heardPiece() {
	s := n.service
	if s.Now.Sub(n.heartbeatAt) < 2*s.beat() {
		return
	}
	n.heartbeatAt = s.Now
	n.postponeElection()
	n.send(&pb.Message{Type: new(pb.MsgHeartbeatResp), From: new(n.id), To: new(n.leader), Term: new(n.term)})
}
