// Package status defines what a broker tells its operators: its status, its
// topics, and why a filter receives no messages. The JSON names are stable.
//
// Users reach these through the aliases in impl/client and impl/broker. The
// package itself is not part of the offered API.
package status

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"example.com/tandem/model/message"
)

// Status is a broker and its clients at one moment. Lists put trouble first,
// so that a limit on their length cuts off what is least worth seeing.
type Status struct {
	Mode          message.Mode `json:"mode"`
	Serving       bool         `json:"serving"`
	UptimeSeconds float64      `json:"uptime_seconds"`
	// Totals is nil, and Peers is empty, if the caller has no admin permission.
	Totals        *Totals        `json:"totals,omitempty"`
	Peers         []Peer         `json:"peers"`
	Topics        []Topic        `json:"topics"`
	Subscriptions []Subscription `json:"subscriptions"`
	Links         []Link         `json:"links"`
	Sections      []Section      `json:"sections"`
	// Omitted counts the rows that the limit cut off, by the name of their list.
	Omitted map[string]int `json:"omitted,omitempty"`
}

// Totals is the figures for the whole deployment. The counts of messages never
// fall while the broker runs.
type Totals struct {
	Peers         int `json:"peers"`
	SilentPeers   int `json:"silent_peers"`
	Topics        int `json:"topics"`
	Subscriptions int `json:"subscriptions"`
	Holding       int `json:"holding"`
	Stalled       int `json:"stalled"`
	DirectLinks   int `json:"direct_links"`
	DownLinks     int `json:"down_links"`
	QueuedBytes   int `json:"queued_bytes"`

	Published   uint64  `json:"published"`
	Delivered   uint64  `json:"delivered"`
	Dropped     uint64  `json:"dropped"`
	Refused     uint64  `json:"refused"`
	PublishRate float64 `json:"publish_rate"`
	DeliverRate float64 `json:"deliver_rate"`
	// Confirmed counts the confirmed publishes, which Published leaves out. PublishedBytes is the size of both kinds.
	Confirmed      uint64 `json:"confirmed"`
	PublishedBytes uint64 `json:"published_bytes"`
}

// The states of peers, subscriptions and links.
const (
	// OK is a peer, subscription or link with nothing to report.
	OK = "ok"
	// Silent is a peer that is connected and did not answer in time.
	Silent = "silent"
	// Down is a peer or a link that has no connection.
	Down = "down"
	// Held is a publisher that is being made to wait.
	Held = "held"
	// Holding is a subscription or link that makes publishers wait.
	Holding = "holding"
	// Stalled is a subscription or link that consumes nothing, and so loses
	// its oldest messages.
	Stalled = "stalled"
)

// Peer is a native client or a stock socket.
type Peer struct {
	ID message.PeerID `json:"id"`
	// Kind is "native", or the port of a stock socket: "xsub", "xpub", "pull" or "tap".
	Kind string `json:"kind"`
	// Name is the peer's own label, and User its verified name.
	Name    Text   `json:"name,omitempty"`
	User    Text   `json:"user,omitempty"`
	Address string `json:"address"`
	// Listens is where a direct publisher tells subscribers to dial.
	Listens Text   `json:"listens,omitempty"`
	State   string `json:"state"`
	Cause   Text   `json:"cause,omitempty"`

	Topics        int    `json:"topics"`
	Subscriptions int    `json:"subscriptions"`
	Published     uint64 `json:"published"`
	Delivered     uint64 `json:"delivered"`
	// Refused counts what a stock socket sent and the broker would not pass on.
	Refused uint64 `json:"refused,omitempty"`
}

// Topic is a topic that has publishers.
type Topic struct {
	Name          Text `json:"name"`
	Publishers    int  `json:"publishers"`
	Subscriptions int  `json:"subscriptions"`
	// Published counts the present publishers' messages, and Rate is how many
	// they send a second. A list of topics has neither.
	Published uint64  `json:"published,omitempty"`
	Rate      float64 `json:"rate,omitempty"`
}

// Subscription is one subscription, with its queues at its subscriber and at all
// its sources taken together. All of a stock socket's prefixes make one.
type Subscription struct {
	Subscriber message.PeerID   `json:"subscriber"`
	Number     uint64           `json:"number"`
	Name       Text             `json:"name,omitempty"`
	Filters    []Text           `json:"filters"`
	Overflow   message.Overflow `json:"overflow"`
	State      string           `json:"state"`
	// Holds is the publishers that the subscription is making wait.
	Holds []message.PeerID `json:"holds,omitempty"`
	// HoldsNames has their names in the same order, with "" for one that has none.
	HoldsNames []Text `json:"holds_names,omitempty"`

	QueuedBytes int     `json:"queued_bytes"`
	Delivered   uint64  `json:"delivered"`
	Dropped     uint64  `json:"dropped"`
	Rate        float64 `json:"rate"`
}

// Link is a direct publisher's queue for one subscription.
type Link struct {
	Publisher    message.PeerID `json:"publisher"`
	Subscriber   message.PeerID `json:"subscriber"`
	Subscription uint64         `json:"subscription"`
	Address      Text           `json:"address"`
	State        string         `json:"state"`
	// Cause is why the subscriber's last dial failed.
	Cause       Text   `json:"cause,omitempty"`
	QueuedBytes int    `json:"queued_bytes"`
	Dropped     uint64 `json:"dropped"`

	// The names are the clients' own labels, and Filters is the subscription's.
	PublisherName  Text   `json:"publisher_name,omitempty"`
	SubscriberName Text   `json:"subscriber_name,omitempty"`
	Filters        []Text `json:"filters,omitempty"`
}

// Section is what one of the broker's services adds.
type Section struct {
	// Name is a word in lower case, such as "queues".
	Name    string   `json:"name"`
	Figures []Figure `json:"figures,omitempty"`
	// Columns heads a table of Rows, which is for people to read.
	Columns []string `json:"columns,omitempty"`
	Rows    [][]Text `json:"rows,omitempty"`
}

// Figure is a number, and also the metric tandem_SECTION_NAME. A section has a
// fixed set of them, which is what bounds the metrics.
type Figure struct {
	Name  string  `json:"name"`
	Help  string  `json:"help"`
	Value float64 `json:"value"`
	// Counter says that the value never falls. Its metric ends in _total.
	Counter bool `json:"counter,omitempty"`
}

// Text is a string from a peer, which may hold any bytes. JSON has it as it is,
// unless it is not UTF-8 or begins with a double quote: then it is quoted as in Go.
type Text string

// MarshalText implements encoding.TextMarshaler.
func (t Text) MarshalText() ([]byte, error) {
	if !utf8.ValidString(string(t)) || strings.HasPrefix(string(t), `"`) {
		return strconv.AppendQuote(nil, string(t)), nil
	}
	return []byte(t), nil
}

// UnmarshalText reverses MarshalText.
func (t *Text) UnmarshalText(text []byte) error {
	if len(text) == 0 || text[0] != '"' {
		*t = Text(text)
		return nil
	}
	plain, err := strconv.Unquote(string(text))
	*t = Text(plain)
	return err
}

// Gauge returns a figure that may rise and fall.
func Gauge[N int | int64 | uint64](name string, value N, help string) Figure {
	return Figure{Name: name, Help: help, Value: float64(value)}
}

// Counter returns a figure that never falls.
func Counter[N int64 | uint64](name string, value N, help string) Figure {
	return Figure{Name: name, Help: help, Value: float64(value), Counter: true}
}

// OneIf turns a condition into a count.
func OneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// Row returns a row for a section's table.
func Row(cells ...any) []Text {
	row := make([]Text, len(cells))
	for i, cell := range cells {
		row[i] = Text(fmt.Sprint(cell))
	}
	return row
}
