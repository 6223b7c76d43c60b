package routing

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/internal/ordered"
)

// hash gives each message to one binding, whose key is its weight. It uses rendezvous hashing:
// every binding draws a number from the message's key and its own destination, and the best
// draw wins. The result does not depend on the order in which the bindings were made, so it
// survives a restart, and a change of bindings moves only the keys that it must.
type hash[V comparable] struct {
	// header or property, if one is set, is hashed in place of the routing key.
	header, property string
	shares           ordered.Map[V, share]
}

type share struct {
	seed   uint64
	weight float64
}

func newHash[V comparable](arguments codec.Table) (Matcher[V], error) {
	header, byHeader := arguments.Get("hash-header")
	property, byProperty := arguments.Get("hash-property")
	switch {
	case byHeader && byProperty:
		return nil, errors.New("hash-header and hash-property are mutually exclusive")
	case byProperty && property != "correlation_id" && property != "message_id" && property != "timestamp":
		return nil, fmt.Errorf("unsupported property: %v", property)
	}
	h := new(hash[V])
	h.header, _ = codec.Text(header)
	h.property, _ = codec.Text(property)
	return h, nil
}

func (h *hash[V]) Add(rule Rule, value V) error {
	weight, err := strconv.Atoi(rule.Key)
	if err != nil || weight < 1 {
		return fmt.Errorf("the binding key must be an integer greater than 0: %q", rule.Key)
	}
	h.shares.Put(value, share{digest(rule.Destination), float64(weight)})
	return nil
}

func (h *hash[V]) Remove(_ Rule, value V) { h.shares.Delete(value) }

func (h *hash[V]) Match(key string, properties *codec.Properties, into []V) []V {
	if h.shares.Len() == 0 {
		return into
	}
	var winner V
	hashed, best := digest(h.subject(key, properties)), math.Inf(-1)
	for value, s := range h.shares.All() {
		uniform := (float64(mix(hashed^s.seed)>>12) + 0.5) / (1 << 52)
		if draw := math.Log(uniform) / s.weight; draw > best {
			winner, best = value, draw
		}
	}
	return append(into, winner)
}

func (h *hash[V]) subject(key string, properties *codec.Properties) string {
	switch {
	case h.header != "":
		value, _ := properties.Headers.Get(h.header)
		return string(codec.AppendValue(nil, widen(value)))
	case h.property == "correlation_id":
		return properties.CorrelationID
	case h.property == "message_id":
		return properties.MessageID
	case h.property == "timestamp":
		return strconv.FormatUint(properties.Timestamp, 10)
	}
	return key
}

// digest is FNV-1a, with its bits spread.
func digest(text string) uint64 {
	sum := uint64(0xcbf29ce484222325)
	for i := range len(text) {
		sum = (sum ^ uint64(text[i])) * 0x100000001b3
	}
	return mix(sum)
}

// mix is the last step of SplitMix64.
func mix(z uint64) uint64 {
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}
