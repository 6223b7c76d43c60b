package pubsub

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"slices"
	"time"

	"example.com/tandem/model/gateway/pubsub/api"
	"example.com/tandem/model/internal/ordered"
)

// ackID names a lease. The epoch is drawn afresh for each subscription and each stretch of
// serving, so no ID from another can be taken for one of these.
type ackID struct{ epoch, lease, message uint64 }

const ackIDBytes = 3 * 8

func (id ackID) String() string {
	var raw [ackIDBytes]byte
	for i, number := range [...]uint64{id.epoch, id.lease, id.message} {
		binary.BigEndian.PutUint64(raw[8*i:], number)
	}
	return base64.RawURLEncoding.EncodeToString(raw[:])
}

func parseAckID(text string) (id ackID, ok bool) {
	var raw [ackIDBytes]byte
	if len(text) != base64.RawURLEncoding.EncodedLen(ackIDBytes) {
		return id, false
	}
	n, err := base64.RawURLEncoding.Decode(raw[:], []byte(text))
	return ackID{binary.BigEndian.Uint64(raw[:]), binary.BigEndian.Uint64(raw[8:]), binary.BigEndian.Uint64(raw[16:])}, err == nil && n == ackIDBytes
}

// ackState is what a subscription needs to judge ack IDs.
type ackState struct {
	epoch, lastLease uint64
	// leases is by number.
	leases map[uint64]*lease
	// acked is leases of an exactly-once subscription, so that a repeated ack succeeds again.
	acked recentSet
	// lateAcks is messages that were acknowledged after their deadlines, and so need not come again.
	// Leases up to lastBeforeSeek do not count, since a seek may have brought their messages back on purpose.
	lateAcks       recentSet
	lastBeforeSeek uint64
}

func (s *ackState) forgetLateAcks() { s.lateAcks, s.lastBeforeSeek = recentSet{}, s.lastLease }

// recentSet has at least the last recentNumbers that were added, and at most twice as many.
type recentSet struct{ young, old map[uint64]bool }

const recentNumbers = 1 << 13

func (s *recentSet) add(number uint64) {
	if s.young == nil || len(s.young) >= recentNumbers {
		s.young, s.old = map[uint64]bool{}, s.young
	}
	s.young[number] = true
}

func (s *recentSet) has(number uint64) bool { return s.young[number] || s.old[number] }

func (s *recentSet) remove(number uint64) (had bool) {
	had = s.has(number)
	delete(s.young, number)
	delete(s.old, number)
	return had
}

// verdict is a client's word on one ack ID.
type verdict struct {
	text string
	id   ackID
	// deadline is acknowledged for an ack, and zero for a nack.
	deadline time.Duration
}

const acknowledged time.Duration = -1

func appendVerdicts(verdicts []verdict, ackIDs []string, deadline time.Duration) []verdict {
	for _, text := range ackIDs {
		verdicts = append(verdicts, verdict{text: text, deadline: deadline})
	}
	return verdicts
}

// settle applies verdicts. With exactly-once delivery it puts each one's result in the answer.
// Otherwise an ID whose lease has ended is no error.
func (s *subscription) settle(verdicts []verdict, answer *api.Answer) error {
	for i := range verdicts {
		v := &verdicts[i]
		var ok bool
		v.id, ok = parseAckID(v.text)
		if !ok && !s.ExactlyOnce {
			return invalid("You have passed an invalid ack ID to the service (ack_id=%.100q).", v.text)
		}
	}
	// Clients send IDs in any order, and those of an ordering key must be applied in the key's.
	slices.SortStableFunc(verdicts, func(a, b verdict) int { return cmp.Compare(a.id.lease, b.id.lease) })
	var readers ordered.Map[*reader, struct{}]
	for _, v := range verdicts {
		results := &answer.Modified
		if v.deadline == acknowledged {
			results = &answer.Acked
		}
		result := s.apply(v, results, &readers)
		if s.ExactlyOnce {
			*result = append(*result, v.text)
		}
	}
	for r := range readers.All() {
		r.flush()
	}
	return nil
}

// apply returns the list of results in which a verdict belongs.
func (s *subscription) apply(v verdict, results *api.Confirmation, readers *ordered.Map[*reader, struct{}]) *[]string {
	env, l := s.gateway.env, s.leases[v.id.lease]
	switch {
	case v.id.epoch != s.epoch:
		return &results.Invalid
	case l == nil && v.deadline == acknowledged && s.acked.has(v.id.lease):
		return &results.Done
	case l == nil:
		if v.deadline == acknowledged && !s.ExactlyOnce && !s.Ordering && v.id.lease > s.lastBeforeSeek {
			s.lateAcks.add(v.id.message)
		}
		return &results.Invalid
	case l.acked:
		return &results.Done
	case v.deadline == acknowledged && s.ExactlyOnce && l.follows():
		env.Cover("pubsub.unordered-ack")
		return &results.Unordered
	case v.deadline == acknowledged:
		if s.ExactlyOnce {
			s.acked.add(l.number)
		}
		l.ack()
	case v.deadline == 0:
		l.fail()
	default:
		l.extend(v.deadline)
	}
	readers.Put(l.reader, struct{}{})
	return &results.Done
}

func (j *job) acknowledge(call *api.Call) error { return j.settle(call, acknowledged) }

func (j *job) modifyAckDeadline(call *api.Call) error {
	if err := checkRange("ack_deadline_seconds", call.Deadline, 0, maxAckDeadline); err != nil {
		return err
	}
	return j.settle(call, call.Deadline)
}

// settle answers an ack only once it is safe, and likewise any deadline of an exactly-once subscription.
func (j *job) settle(call *api.Call, deadline time.Duration) error {
	s, err := j.subscription(call.Name, j.caller.Grant, mayRead)
	if err != nil {
		return err
	}
	if len(call.AckIDs) == 0 {
		return invalid("No ack IDs were given.")
	}
	if err := s.checkAttached(); err != nil {
		return err
	}
	if err := s.settle(appendVerdicts(nil, call.AckIDs, deadline), &j.answer); err != nil {
		return err
	}
	if deadline == acknowledged || s.ExactlyOnce {
		j.ownSession().Barrier(j.await())
	}
	return nil
}
