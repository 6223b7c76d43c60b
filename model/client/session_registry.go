package client

import (
	"fmt"

	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// requestBytes is how much of the link's control queue requests may fill. The
// rest wait in the pipeline, so that a client with many topics cannot overflow it.
const requestBytes = 64 << 10

// requestState is how far a registryRequest has come.
//
//	requestQueued --> requestSent --Reply, once the broker is ready--> requestDone
type requestState uint8

const (
	requestQueued requestState = iota
	requestSent
	requestDone
)

// registryRequest is one frame that the registry answers with a Reply. A request
// that has a frame stands until it is answered, and is repeated on each new
// connection. Any other is framed by its owner when its turn comes, and the owner
// makes a fresh request for each connection.
type registryRequest struct {
	frame wire.Frame
	owner registrant
	state requestState
	reply *wire.Reply

	version     uint64 // of a subscription's filters, as sent
	holdsUplink bool   // the uplink waits for the reply
}

// is reports whether r, which may be nil, is in that state.
func (r *registryRequest) is(state requestState) bool { return r != nil && r.state == state }

// registrant is a publication or a subscription.
type registrant interface {
	// prepare reports whether the request can be framed yet, and if not, starts on
	// what is missing. Later requests wait behind it.
	prepare() bool
	// send frames the request, or returns false if it is not needed any more.
	send(r *registryRequest) bool
	// answered takes the registry's refusal, or nil.
	answered(r *registryRequest, err error)
}

// pipeline is the requests of one connection. Replies come in the order of asking.
type pipeline struct {
	unsent, sent ordered.Ring[*registryRequest]
	// replied is how many of sent have a reply that is not yet applied.
	replied int
	// standing outlives the connection.
	standing ordered.Map[*registryRequest, struct{}]
}

// ask queues a request. Without a broker there is no queue: a Welcome refills it.
func (s *session) ask(r *registryRequest) *registryRequest {
	if r.frame != nil {
		s.standing.Put(r, struct{}{})
	}
	if s.state >= welcomed {
		s.unsent.Push(r)
	}
	return r
}

// barrier makes a request that changes nothing. Once it is done, a broker that is ready has
// read all that this client sent before, and all that broker's earlier notices have arrived.
func (s *session) barrier() *registryRequest {
	return s.ask(&registryRequest{frame: &wire.Lookup{Filter: topic.Filter{Pattern: message.ReplyTopic(s.id)}}})
}

func (s *session) repeatStanding() {
	for r := range s.standing.All() {
		s.unsent.Push(r)
	}
}

func (s *session) sendRequests() {
	for s.state >= welcomed && s.unsent.Len() > 0 && s.conn.Pending() < s.Limit(requestBytes) {
		r := *s.unsent.At(0)
		_, isLookup := r.frame.(*wire.Lookup) // Only a broker that is ready knows the whole registry.
		if isLookup && s.state != ready || r.frame == nil && !r.owner.prepare() {
			return
		}
		s.unsent.Pop()
		if r.frame != nil {
			s.conn.Send(r.frame)
		} else if !r.owner.send(r) {
			continue
		}
		r.state = requestSent
		s.sent.Push(r)
	}
}

func (s *session) handleReply(reply *wire.Reply) error {
	if s.replied == s.sent.Len() {
		return fmt.Errorf("%w: a Reply to no request", wire.ErrMalformed)
	}
	(*s.sent.At(s.replied)).reply = reply
	s.replied++
	return nil
}

// applyReplies acts on replies once the broker is ready. Until then, more
// introductions may follow them.
func (s *session) applyReplies() {
	for ; s.state == ready && s.replied > 0; s.replied-- {
		r := s.sent.Pop()
		r.state = requestDone
		s.standing.Delete(r)
		if r.owner != nil {
			r.owner.answered(r, r.reply.Refusal.Err())
		}
	}
}
