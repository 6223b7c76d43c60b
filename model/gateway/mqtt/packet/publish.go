package packet

// MaxQoS is the highest quality of service, which is exactly once.
const MaxQoS = 2

// The flags in the header of a PUBLISH.
const (
	flagRetain    = 1 << 0
	qosShift      = 1
	qosMask       = 3
	flagDuplicate = 1 << 3
)

// Publish is a PUBLISH.
type Publish struct {
	// Topic is empty if an alias stands for it.
	Topic             []byte
	QoS               uint8
	Retain, Duplicate bool
	// ID is zero at QoS 0.
	ID         uint16
	Properties Properties
	Payload    []byte
}

func (p *Publish) bodyBytes(v Version) int {
	size := 2 + len(p.Topic) + len(p.Payload)
	if p.QoS > 0 {
		size += 2
	}
	if v == V5 {
		size += varintBytes(len(p.Properties)) + len(p.Properties)
	}
	return size
}

// Size returns the length of the encoding. If that is over MaxBytes, there is none.
func (p *Publish) Size(v Version) int {
	size := p.bodyBytes(v)
	return 1 + varintBytes(size) + size
}

// AppendHead appends all of the packet but its payload.
func (p *Publish) AppendHead(dst []byte, v Version) []byte {
	dst = append(dst, byte(PUBLISH)<<4|bitIf(p.Duplicate, flagDuplicate)|p.QoS<<qosShift|bitIf(p.Retain, flagRetain))
	dst = appendSized(appendVarint(dst, p.bodyBytes(v)), p.Topic)
	if p.QoS > 0 {
		dst = appendUint16(dst, p.ID)
	}
	return p.Properties.appendTo(dst, v)
}

// Append appends the packet to dst.
func (p *Publish) Append(dst []byte, v Version) []byte {
	return append(p.AppendHead(dst, v), p.Payload...)
}

// Decode fills p from a frame.
func (p *Publish) Decode(frame Frame, v Version) error {
	r := frame.open(v)
	p.QoS, p.Retain, p.Duplicate = frame.Flags>>qosShift&qosMask, frame.Flags&flagRetain != 0, frame.Flags&flagDuplicate != 0
	if p.QoS > MaxQoS || p.QoS == 0 && p.Duplicate {
		r.fail(Malformed, "has QoS 3, or is a duplicate at QoS 0")
	}
	p.Topic, p.ID = r.text(), 0
	if p.QoS > 0 {
		p.ID = r.packetID()
	}
	p.Properties, p.Payload = r.properties(inPublish), r.rest
	if HasWildcard(p.Topic) {
		r.fail(BadTopic, "has the topic %.80q; the wildcards + and # belong in filters", p.Topic)
	} else if len(p.Topic) == 0 && !p.Properties.Has(TopicAlias) {
		r.fail(ProtocolError, "has no topic")
	}
	return r.err
}

// Ack is a PUBACK, a PUBREC, a PUBREL or a PUBCOMP. The older versions have no reason in it.
type Ack struct {
	Type       Type
	ID         uint16
	Reason     Reason
	Properties Properties
}

// Append appends the packet to dst.
func (a *Ack) Append(dst []byte, v Version) []byte {
	return frameFrom(appendOutcome(appendUint16(dst, a.ID), v, a.Reason, a.Properties), len(dst), a.Type)
}

// Decode fills a from a frame.
func (a *Ack) Decode(frame Frame, v Version) error {
	r := frame.open(v)
	a.Type, a.ID = frame.Type, r.packetID()
	a.Reason, a.Properties = r.outcome()
	return r.finish()
}
