package queue

import (
	"fmt"
	"math"

	"example.com/tandem/model/broker"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/wire"
)

// ErrNoDisk is a broker's reason to refuse whatever needs a disk.
var ErrNoDisk = fmt.Errorf("%w: the broker has no data directory; start it with --data DIR, or --in-memory for a trial", durable.ErrUnavailable)

// NewInMemory returns the service of a broker that has no disk. It keeps retained values and
// wills, in a ledger that is never written, and refuses everything else.
func NewInMemory(live *broker.Broker) *Service {
	s := New(live.Env, live.Config().Terms, nil)
	// IDs start again with each incarnation, so they come under a name that subscribers have not seen.
	s.origin = message.PeerID(s.Random() | 1)
	s.SetBroker(live)
	s.ledger, s.disk = ledger.New(), disk{phase: loaded, room: math.MaxInt64 / 2}
	s.Advance()
	return s
}

func (s *Service) inMemory() bool { return s.origin != 0 }

// refuseWithoutDisk answers a request that needs queues, and reports whether it was one.
func (c *Session) refuseWithoutDisk(frame wire.Frame) bool {
	s, refusal := c.service, durable.Refuse(ErrNoDisk)
	switch frame := frame.(type) {
	case *durable.Manage:
		c.refuse(frame, ErrNoDisk)
	case *durable.Consume:
		s.replyInTurn(c, &durable.Cancelled{Consumer: frame.Consumer, Reason: refusal})
	case *durable.Commit:
		s.replyInTurn(c, &durable.Committed{Call: frame.Call, Refusal: refusal})
	default:
		return false
	}
	return true
}
