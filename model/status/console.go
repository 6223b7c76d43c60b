package status

import "example.com/tandem/model/message"

// Summary is the totals of a deployment, found without a survey of every client.
type Summary struct {
	Mode          message.Mode `json:"mode"`
	Serving       bool         `json:"serving"`
	UptimeSeconds float64      `json:"uptime_seconds"`
	// Totals is nil if the caller has no admin permission. It has no rates.
	Totals   *Totals   `json:"totals,omitempty"`
	Sections []Section `json:"sections"`
}

// Map is who sends to whom. Flows put trouble first, and then the busiest.
type Map struct {
	Nodes []Node `json:"nodes"`
	Flows []Flow `json:"flows"`
	// Omitted counts the flows that the limit cut off.
	Omitted int `json:"omitted"`
}

// The roles of nodes. A peer that sends and receives has a node for each.
const (
	Sender   = "sender"
	Queue    = "queue"
	Receiver = "receiver"
)

// Node is a peer or a queue. Where there are too many to draw, it is several that are alike.
type Node struct {
	Role string `json:"role"`
	// Kind is that of the peers, or "queue".
	Kind string `json:"kind"`
	// Name has * in place of the numbers in which the names of several differ.
	Name Text `json:"name,omitempty"`
	User Text `json:"user,omitempty"`
	// Peer is set if the node is one peer, and Count is how many peers or queues it is.
	Peer  message.PeerID `json:"peer,omitempty"`
	Count int            `json:"count"`
	State string         `json:"state"`
	// Backlog is the messages that wait in a node's queues.
	Backlog int64 `json:"backlog,omitempty"`
}

// Flow is the messages that one node sends toward another.
type Flow struct {
	// From and To are places in the map's Nodes.
	From int `json:"from"`
	To   int `json:"to"`
	// Topics counts the topics, and Prefix is what their names all begin with. A
	// flow out of a queue has neither.
	Topics int     `json:"topics"`
	Prefix Text    `json:"prefix,omitempty"`
	Rate   float64 `json:"rate"`
	State  string  `json:"state"`
	// Cause is why a link is down, if that is known.
	Cause Text `json:"cause,omitempty"`
}

// Tree is one level of the topics that begin with a prefix, in byte order.
type Tree struct {
	Branches []Branch `json:"branches"`
	More     bool     `json:"more"`
}

// Branch is a topic or, if Below is not zero, all the topics that begin with its name,
// which then ends in a slash.
type Branch struct {
	Name  Text `json:"name"`
	Below int  `json:"below,omitempty"`
	// Publishers and Subscriptions are given only for a topic that has a publisher.
	Publishers    int `json:"publishers,omitempty"`
	Subscriptions int `json:"subscriptions,omitempty"`
	// Retained counts the retained values.
	Retained int `json:"retained,omitempty"`
}

// ValuePage is part of the list of retained values, in the byte order of their topics.
type ValuePage struct {
	Values []Value `json:"values"`
	More   bool    `json:"more"`
}

// Value is a retained value. Payload may be only the start of its PayloadBytes.
type Value struct {
	Topic        Text   `json:"topic"`
	Sender       Text   `json:"sender,omitempty"`
	ContentType  Text   `json:"content_type,omitempty"`
	UnixNanos    int64  `json:"unix_nanos"`
	Payload      []byte `json:"payload"`
	PayloadBytes int    `json:"payload_bytes"`
}
