package codec

// Persistent is the DeliveryMode of a message that is to survive a restart.
const Persistent = 2

// Properties are what a message has besides its body. A zero field is left out.
type Properties struct {
	ContentType     string
	ContentEncoding string
	Headers         Table
	DeliveryMode    uint8
	Priority        uint8
	CorrelationID   string
	ReplyTo         string
	// Expiration is a number of milliseconds.
	Expiration string
	MessageID  string
	// Timestamp is a number of seconds since 1970.
	Timestamp uint64
	Type      string
	UserID    string
	AppID     string
	ClusterID string

	// Zeros has the flags of the properties that were written although they are zero, so
	// that they are written again.
	Zeros uint16
}

// AppendProperties appends a word of flags, and then each property whose flag is set.
func AppendProperties(dst []byte, p *Properties) []byte {
	flags := p.Zeros | p.nonZero()
	c := coder{buffer: dst}
	c.short(&flags)
	p.fields(&c, flags)
	return c.buffer
}

// DecodeProperties reverses AppendProperties. The result shares no memory with data.
func DecodeProperties(data []byte) (p Properties, err error) {
	const unused = 0b11
	c := coder{buffer: data, decoding: true}
	flags := uint16(c.number(2))
	if flags&unused != 0 {
		c.fail("an unknown property is flagged")
	}
	p.fields(&c, flags)
	p.Zeros = flags &^ p.nonZero()
	return p, c.finish("a message's properties")
}

// nonZero returns the flags of the properties that are not zero. The first has the highest bit.
func (p *Properties) nonZero() (flags uint16) {
	for i, set := range [...]bool{
		p.ContentType != "", p.ContentEncoding != "", len(p.Headers) > 0, p.DeliveryMode != 0, p.Priority != 0,
		p.CorrelationID != "", p.ReplyTo != "", p.Expiration != "", p.MessageID != "", p.Timestamp != 0,
		p.Type != "", p.UserID != "", p.AppID != "", p.ClusterID != "",
	} {
		if set {
			flags |= 1 << (15 - i)
		}
	}
	return flags
}

func (p *Properties) fields(c *coder, flags uint16) {
	for i, field := range [...]any{
		&p.ContentType, &p.ContentEncoding, &p.Headers, &p.DeliveryMode, &p.Priority,
		&p.CorrelationID, &p.ReplyTo, &p.Expiration, &p.MessageID, &p.Timestamp,
		&p.Type, &p.UserID, &p.AppID, &p.ClusterID,
	} {
		if flags&(1<<(15-i)) == 0 {
			continue
		}
		switch field := field.(type) {
		case *string:
			c.shortString(field)
		case *Table:
			c.table(field)
		case *uint8:
			c.octet(field)
		case *uint64:
			c.longLong(field)
		}
	}
}
