package packet

// Options is the byte that follows a filter in a SUBSCRIBE. The older versions have only its QoS.
//
//	bit   7  6       5  4            3                    2          1  0
//	   | reserved | retain handling | retain as published | no local | QoS |
type Options uint8

// The options other than the QoS. At most one of the last two is set.
const (
	NoLocal           Options = 1 << 2
	RetainAsPublished Options = 1 << 3
	RetainedIfNew     Options = 1 << 4
	RetainedNever     Options = 1 << 5

	reservedOptions Options = 3 << 6
)

// QoS returns the highest QoS at which the subscriber wants messages.
func (o Options) QoS() uint8 { return uint8(o & qosMask) }

// Has reports whether all of some options are set.
func (o Options) Has(options Options) bool { return o&options == options }

// Filter is one entry of a SUBSCRIBE or an UNSUBSCRIBE. Its syntax has not been checked.
type Filter struct {
	Pattern string
	Options Options
}

// MaxFilters bounds the entries of one packet, each of which takes more memory than bytes.
const MaxFilters = 1 << 14

// Subscribe is a SUBSCRIBE, or an UNSUBSCRIBE, whose filters have no options.
type Subscribe struct {
	Type       Type
	ID         uint16
	Properties Properties
	Filters    []Filter
}

// Append appends the packet to dst.
func (s *Subscribe) Append(dst []byte, v Version) []byte {
	start := len(dst)
	dst = s.Properties.appendTo(appendUint16(dst, s.ID), v)
	for _, filter := range s.Filters {
		dst = appendSized(dst, filter.Pattern)
		if s.Type == SUBSCRIBE {
			dst = append(dst, byte(filter.Options))
		}
	}
	return frameFrom(dst, start, s.Type)
}

// Decode fills s from a frame.
func (s *Subscribe) Decode(frame Frame, v Version) error {
	r := frame.open(v)
	*s = Subscribe{Type: frame.Type, ID: r.packetID(), Properties: r.properties(1 << frame.Type)}
	for len(r.rest) > 0 {
		filter := Filter{Pattern: string(r.text())}
		if s.Type == SUBSCRIBE {
			filter.Options = r.options()
		}
		if len(s.Filters) == MaxFilters {
			r.fail(OverQuota, "has more than %d filters", MaxFilters)
		}
		s.Filters = append(s.Filters, filter)
	}
	if len(s.Filters) == 0 {
		r.fail(ProtocolError, "has no filter")
	}
	return r.err
}

func (r *reader) options() Options {
	o := Options(r.byte())
	if o&reservedOptions != 0 || r.version != V5 && o > qosMask {
		r.fail(Malformed, "has reserved bits set in the options %08b", uint8(o))
	} else if o.QoS() > MaxQoS || o.Has(RetainedIfNew|RetainedNever) {
		r.fail(ProtocolError, "asks for QoS 3, or for retain handling 3")
	}
	return o
}

// Suback is a SUBACK or an UNSUBACK. In the older versions, a SUBACK has one code for every
// failure, and an UNSUBACK has none at all.
type Suback struct {
	Type       Type
	ID         uint16
	Properties Properties
	Reasons    []Reason
}

// Append appends the packet to dst.
func (s *Suback) Append(dst []byte, v Version) []byte {
	start := len(dst)
	dst = s.Properties.appendTo(appendUint16(dst, s.ID), v)
	for _, reason := range s.Reasons {
		if v == V5 {
			dst = append(dst, byte(reason))
		} else if s.Type == SUBACK {
			dst = append(dst, byte(min(reason, Unspecified)))
		}
	}
	return frameFrom(dst, start, s.Type)
}

// Decode fills s from a frame.
func (s *Suback) Decode(frame Frame, v Version) error {
	r := frame.open(v)
	*s = Suback{Type: frame.Type, ID: r.packetID(), Properties: r.properties(1 << frame.Type)}
	for len(r.rest) > 0 && (v == V5 || s.Type == SUBACK) {
		reason := Reason(r.byte())
		if v != V5 && reason > MaxQoS && reason != Unspecified {
			r.fail(Malformed, "has the code %#02x", uint8(reason))
		}
		s.Reasons = append(s.Reasons, reason)
	}
	return r.finish()
}
