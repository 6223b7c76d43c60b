package flow

import (
	"unsafe"

	"example.com/tandem/model/message"
)

// StreamKey names a stream: one registration of one topic by one publisher.
type StreamKey struct {
	Publisher message.PeerID
	Number    uint64
}

// Stream is what all of a stream's batches share.
type Stream struct {
	StreamKey
	Topic   string
	Sender  string
	Urgency message.Urgency
	// NeverWaits says that a full queue discards the stream's oldest messages, and does not
	// hold its publisher back. It is the only field that changes, by SetNeverWaits.
	NeverWaits bool
}

// Origin returns the name under which the stream's messages are in order: the publisher's
// own or, for an urgent stream, one that follows from the publisher and the urgency.
func (s *Stream) Origin() message.PeerID {
	const shift = 60
	return s.Publisher ^ message.PeerID(s.Urgency)<<shift
}

// TopicRoom holds a short topic within the struct that has its stream. With thousands of topics
// in use, each separate object that a message touches is a cache miss, and those are most of its cost.
type TopicRoom [46]byte

// Keep returns a copy of topic, which is in room if it fits. A room is used only once.
func Keep[T string | []byte](room *TopicRoom, topic T) string {
	if len(topic) > len(room) {
		return string(topic)
	}
	return unsafe.String(&room[0], copy(room[:], topic))
}
