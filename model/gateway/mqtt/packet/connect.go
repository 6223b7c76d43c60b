package packet

import "slices"

// The flags in the body of a CONNECT.
const (
	flagReserved   = 1 << 0
	flagCleanStart = 1 << 1
	flagWill       = 1 << 2
	willQoSShift   = 3
	flagWillRetain = 1 << 5
	flagPassword   = 1 << 6
	flagUser       = 1 << 7
)

// Connect is a CONNECT.
type Connect struct {
	// Version is set as soon as it is known, even if the rest cannot be decoded.
	Version  Version
	ClientID string
	// CleanStart is the older versions' Clean Session too.
	CleanStart bool
	// KeepAlive is in seconds.
	KeepAlive  uint16
	Properties Properties
	// Will is nil if there is none. It has no packet identifier, and is no duplicate.
	Will *Publish
	// User and Password are nil if they are absent.
	User, Password []byte
}

func (v Version) protocolName() string {
	if v == V31 {
		return "MQIsdp"
	}
	return "MQTT"
}

// Append appends the packet to dst.
func (c *Connect) Append(dst []byte) []byte {
	start := len(dst)
	flags := bitIf(c.CleanStart, flagCleanStart) | bitIf(c.User != nil, flagUser) | bitIf(c.Password != nil, flagPassword)
	if c.Will != nil {
		flags |= flagWill | c.Will.QoS<<willQoSShift | bitIf(c.Will.Retain, flagWillRetain)
	}
	dst = append(appendSized(dst, c.Version.protocolName()), byte(c.Version), flags)
	dst = appendSized(c.Properties.appendTo(appendUint16(dst, c.KeepAlive), c.Version), c.ClientID)
	if c.Will != nil {
		dst = appendSized(appendSized(c.Will.Properties.appendTo(dst, c.Version), c.Will.Topic), c.Will.Payload)
	}
	if c.User != nil {
		dst = appendSized(dst, c.User)
	}
	if c.Password != nil {
		dst = appendSized(dst, c.Password)
	}
	return frameFrom(dst, start, CONNECT)
}

// Decode fills c from a frame.
func (c *Connect) Decode(frame Frame) error {
	r := frame.open(V311)
	*c = Connect{Version: r.readVersion()}
	r.version = c.Version
	flags := r.byte()
	r.checkConnectFlags(flags)
	c.CleanStart, c.KeepAlive, c.Properties = flags&flagCleanStart != 0, r.uint16(), r.properties(inConnect)
	c.ClientID = string(r.text())
	if flags&flagWill != 0 {
		c.Will = &Publish{QoS: flags >> willQoSShift & qosMask, Retain: flags&flagWillRetain != 0}
		c.Will.Properties, c.Will.Topic, c.Will.Payload = r.properties(inWill), r.text(), r.binary()
		if len(c.Will.Topic) == 0 || HasWildcard(c.Will.Topic) {
			r.fail(BadTopic, "has a will whose topic is empty or has a wildcard")
		}
	}
	if flags&flagUser != 0 {
		c.User = r.text()
	}
	if flags&flagPassword != 0 {
		c.Password = r.binary()
	}
	if c.Properties.Has(AuthenticationData) && !c.Properties.Has(AuthenticationMethod) {
		r.fail(ProtocolError, "has authentication data and no method")
	}
	return r.finish()
}

// readVersion returns zero unless the version is known.
func (r *reader) readVersion() Version {
	// A Mosquitto bridge sets the top bit at first, and tries again without it when it is refused.
	switch name, v := string(r.binary()), Version(r.byte()); {
	case name != V31.protocolName() && name != V5.protocolName():
		r.fail(Malformed, "names the protocol %.20q", name)
	case v < V31 || v > V5 || name != v.protocolName():
		r.fail(UnsupportedVersion, "asks for level %d of %s; this broker speaks MQTT 3.1, 3.1.1 and 5", uint8(v), name)
	default:
		return v
	}
	return 0
}

func (r *reader) checkConnectFlags(flags byte) {
	switch qos := flags >> willQoSShift & qosMask; {
	case flags&flagReserved != 0:
		r.fail(Malformed, "has its reserved flag set")
	case qos > MaxQoS:
		r.fail(Malformed, "has a will of QoS %d", qos)
	case flags&flagWill == 0 && (qos > 0 || flags&flagWillRetain != 0):
		r.fail(Malformed, "has a will's flags and no will")
	case r.version != V5 && flags&(flagUser|flagPassword) == flagPassword:
		r.fail(Malformed, "has a password and no user name")
	}
}

// Connack is a CONNACK.
type Connack struct {
	SessionPresent bool
	// Reason becomes Unavailable in an older version, if that has no code for it.
	Reason     Reason
	Properties Properties
}

// Append appends the packet to dst.
func (c *Connack) Append(dst []byte, v Version) []byte {
	start, code := len(dst), int(c.Reason)
	if v != V5 {
		code = slices.Index(returnCodes, c.Reason)
	}
	if code < 0 {
		code = slices.Index(returnCodes, Unavailable)
	}
	dst = append(dst, bitIf(c.SessionPresent && v != V31, 1), byte(code))
	return frameFrom(c.Properties.appendTo(dst, v), start, CONNACK)
}

// Decode fills c from a frame.
func (c *Connack) Decode(frame Frame, v Version) error {
	r := frame.open(v)
	flags, code := r.byte(), r.byte()
	*c = Connack{SessionPresent: flags == 1, Reason: Reason(code), Properties: r.properties(inConnack)}
	if flags > 1 || v != V5 && int(code) >= len(returnCodes) {
		r.fail(Malformed, "has the flags %#02x and the code %d", flags, code)
	} else if v != V5 {
		c.Reason = returnCodes[code]
	}
	return r.finish()
}

// Disconnect is a DISCONNECT. In the older versions it is empty, and only a client sends it.
type Disconnect struct {
	Reason     Reason
	Properties Properties
}

// Append appends the packet to dst.
func (d *Disconnect) Append(dst []byte, v Version) []byte {
	return frameFrom(appendOutcome(dst, v, d.Reason, d.Properties), len(dst), DISCONNECT)
}

// Decode fills d from a frame.
func (d *Disconnect) Decode(frame Frame, v Version) error {
	r := frame.open(v)
	d.Reason, d.Properties = r.outcome()
	return r.finish()
}

// appendOutcome appends a reason and properties, unless they say nothing.
func appendOutcome(dst []byte, v Version, reason Reason, properties Properties) []byte {
	if v != V5 || reason == Success && len(properties) == 0 {
		return dst
	}
	return properties.appendTo(append(dst, byte(reason)), v)
}

func (r *reader) outcome() (reason Reason, properties Properties) {
	if r.version == V5 && len(r.rest) > 0 {
		reason = Reason(r.byte())
	}
	if len(r.rest) > 0 {
		properties = r.properties(1 << r.of)
	}
	return reason, properties
}
