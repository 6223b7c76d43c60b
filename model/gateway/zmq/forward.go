package zmq

import (
	"example.com/tandem/model/edge"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/wire"
)

// subscriptionWriteBytes is the size at which a write takes no more subscriptions.
const subscriptionWriteBytes = 64 << 10

// forwards reports whether the source is asked for what has subscribers. Any other PUB
// socket is asked for everything, so a later subscriber waits for no trip to the publisher.
func (s *source) forwards() bool {
	return s.gateway.config.ForwardSubscriptions && s.peer.Port != machine.Pull
}

// Answer implements edge.Handler.
func (s *source) Answer(frame wire.Frame) {
	if change, ok := frame.(*edge.Demand); ok {
		s.demands.Add(s.env, *change)
		s.wakeDriver()
	} else {
		s.socket.Answer(frame)
	}
}

// sendSubscriptions writes the messages of ZMTP 3.0, which every library understands: one
// byte, which is 1 to subscribe or 0 to cancel, and the prefix.
func (s *source) sendSubscriptions(out *machine.Outgoing) {
	for s.demands.Waiting() && out.Len() < s.env.Limit(subscriptionWriteBytes) {
		change, verb := s.demands.Next(), byte(0)
		if change.Change == edge.Wanted {
			verb = 1
		}
		if change.Change != edge.Complete {
			out.Buffer = append(append(wire.AppendHeader(out.Buffer, 0, 1+len(change.Prefix)), verb), change.Prefix...)
		}
	}
}
