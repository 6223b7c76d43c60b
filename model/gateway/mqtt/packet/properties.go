package packet

import (
	"encoding/binary"
	"iter"
)

// PropertyID names a property of MQTT 5.
type PropertyID uint8

// The properties.
const (
	PayloadFormat        PropertyID = 0x01
	MessageExpiry        PropertyID = 0x02
	ContentType          PropertyID = 0x03
	ResponseTopic        PropertyID = 0x08
	CorrelationData      PropertyID = 0x09
	SubscriptionID       PropertyID = 0x0b
	SessionExpiry        PropertyID = 0x11
	AssignedClientID     PropertyID = 0x12
	ServerKeepAlive      PropertyID = 0x13
	AuthenticationMethod PropertyID = 0x15
	AuthenticationData   PropertyID = 0x16
	RequestProblems      PropertyID = 0x17
	WillDelay            PropertyID = 0x18
	RequestResponse      PropertyID = 0x19
	ResponseInformation  PropertyID = 0x1a
	ServerReference      PropertyID = 0x1c
	ReasonString         PropertyID = 0x1f
	ReceiveMaximum       PropertyID = 0x21
	TopicAliasMaximum    PropertyID = 0x22
	TopicAlias           PropertyID = 0x23
	MaximumQoS           PropertyID = 0x24
	RetainAvailable      PropertyID = 0x25
	UserProperty         PropertyID = 0x26
	MaximumPacketSize    PropertyID = 0x27
	WildcardsAvailable   PropertyID = 0x28
	IdentifiersAvailable PropertyID = 0x29
	SharesAvailable      PropertyID = 0x2a
)

// form is how a property's value is written.
type form uint8

const (
	flagForm form = iota + 1 // One byte, which is 0 or 1.
	uint16Form
	uint32Form
	varintForm
	textForm
	binaryForm
	pairForm
)

// places is a set of types of packet. A will has the bit of type 0.
type places uint16

const (
	inWill       places = 1
	inConnect    places = 1 << CONNECT
	inConnack    places = 1 << CONNACK
	inPublish    places = 1 << PUBLISH
	inSubscribe  places = 1 << SUBSCRIBE
	inDisconnect places = 1 << DISCONNECT
	inAnswers    places = inConnack | inDisconnect | 1<<PUBACK | 1<<PUBREC | 1<<PUBREL | 1<<PUBCOMP | 1<<SUBACK | 1<<UNSUBACK
	anywhere     places = 1<<16 - 1
)

type propertyRule struct {
	form     form
	places   places
	positive bool
}

// propertyRules has the zero value for an unknown property, which is allowed nowhere.
var propertyRules = [1 << 8]propertyRule{
	PayloadFormat:        {form: flagForm, places: inPublish | inWill},
	MessageExpiry:        {form: uint32Form, places: inPublish | inWill},
	ContentType:          {form: textForm, places: inPublish | inWill},
	ResponseTopic:        {form: textForm, places: inPublish | inWill},
	CorrelationData:      {form: binaryForm, places: inPublish | inWill},
	SubscriptionID:       {form: varintForm, places: inPublish | inSubscribe, positive: true},
	SessionExpiry:        {form: uint32Form, places: inConnect | inConnack | inDisconnect},
	AssignedClientID:     {form: textForm, places: inConnack},
	ServerKeepAlive:      {form: uint16Form, places: inConnack},
	AuthenticationMethod: {form: textForm, places: inConnect | inConnack},
	AuthenticationData:   {form: binaryForm, places: inConnect | inConnack},
	RequestProblems:      {form: flagForm, places: inConnect},
	WillDelay:            {form: uint32Form, places: inWill},
	RequestResponse:      {form: flagForm, places: inConnect},
	ResponseInformation:  {form: textForm, places: inConnack},
	ServerReference:      {form: textForm, places: inConnack | inDisconnect},
	ReasonString:         {form: textForm, places: inAnswers},
	ReceiveMaximum:       {form: uint16Form, places: inConnect | inConnack, positive: true},
	TopicAliasMaximum:    {form: uint16Form, places: inConnect | inConnack},
	TopicAlias:           {form: uint16Form, places: inPublish},
	MaximumQoS:           {form: flagForm, places: inConnack},
	RetainAvailable:      {form: flagForm, places: inConnack},
	UserProperty:         {form: pairForm, places: anywhere},
	MaximumPacketSize:    {form: uint32Form, places: inConnect | inConnack, positive: true},
	WildcardsAvailable:   {form: flagForm, places: inConnack},
	IdentifiersAvailable: {form: flagForm, places: inConnack},
	SharesAvailable:      {form: flagForm, places: inConnack},
}

// Properties is a packet's properties, still encoded and without their length. The older
// versions' encoders leave them out.
type Properties []byte

// Property is one of them.
type Property struct {
	ID PropertyID
	// Number is the value of a numeric property, and Data that of any other. Only a user
	// property has a Name.
	Number     uint32
	Name, Data []byte
	// Encoded is the whole property.
	Encoded Properties
}

// All visits the properties in order, as far as they are well formed.
func (p Properties) All() iter.Seq[Property] {
	return func(yield func(Property) bool) {
		r := reader{rest: p}
		for len(r.rest) > 0 {
			if property := r.property(); r.err != nil || !yield(property) {
				return
			}
		}
	}
}

// Find returns the first property with an ID.
func (p Properties) Find(id PropertyID) (Property, bool) {
	for property := range p.All() {
		if property.ID == id {
			return property, true
		}
	}
	return Property{}, false
}

// Has reports whether a property is present.
func (p Properties) Has(id PropertyID) bool {
	_, found := p.Find(id)
	return found
}

// Number returns the value of a numeric property, or the given one if it is absent.
func (p Properties) Number(id PropertyID, absent uint32) uint32 {
	if property, found := p.Find(id); found {
		return property.Number
	}
	return absent
}

// Text returns the value of any other property, which is empty if it is absent.
func (p Properties) Text(id PropertyID) string {
	property, _ := p.Find(id)
	return string(property.Data)
}

// FitPublish reports whether a PUBLISH could have these properties.
func (p Properties) FitPublish() bool {
	r := reader{of: PUBLISH, rest: p}
	r.checkProperties(inPublish)
	return r.err == nil
}

// AppendNumber appends a numeric property.
func (p Properties) AppendNumber(id PropertyID, value uint32) Properties {
	p = append(p, byte(id))
	switch propertyRules[id].form {
	case flagForm:
		return append(p, byte(value))
	case uint16Form:
		return appendUint16(p, uint16(value))
	case uint32Form:
		return binary.BigEndian.AppendUint32(p, value)
	default:
		return appendVarint(p, int(value))
	}
}

// AppendText appends a property whose value is a string or binary data.
func (p Properties) AppendText(id PropertyID, value string) Properties {
	return appendSized(append(p, byte(id)), value)
}

// AppendUser appends a user property.
func (p Properties) AppendUser(name, value string) Properties {
	return appendSized(p.AppendText(UserProperty, name), value)
}

func (p Properties) appendTo(dst []byte, v Version) []byte {
	if v != V5 {
		return dst
	}
	return append(appendVarint(dst, len(p)), p...)
}

func (r *reader) property() Property {
	from := r.rest
	p := Property{ID: PropertyID(r.byte())}
	switch propertyRules[p.ID].form {
	case flagForm:
		p.Number = uint32(r.byte())
	case uint16Form:
		p.Number = uint32(r.uint16())
	case uint32Form:
		p.Number = r.uint32()
	case varintForm:
		p.Number = uint32(r.varint())
	case textForm:
		p.Data = r.text()
	case binaryForm:
		p.Data = r.binary()
	case pairForm:
		p.Name, p.Data = r.text(), r.text()
	default:
		r.fail(Malformed, "has the unknown property %#02x", uint8(p.ID))
	}
	p.Encoded = from[:len(from)-len(r.rest)]
	return p
}

// properties reads and checks the properties of a place, which the older versions do not have.
func (r *reader) properties(place places) Properties {
	if r.version != V5 {
		return nil
	}
	all := r.take(r.varint())
	if len(all) == 0 {
		return nil
	}
	after := r.rest
	r.rest = all
	r.checkProperties(place)
	if r.err != nil {
		return nil
	}
	r.rest = after
	return all
}

// checkProperties takes all that is left as properties.
func (r *reader) checkProperties(place places) {
	for seen := uint64(0); len(r.rest) > 0; {
		p := r.property()
		r.checkProperty(&p, place, seen&(1<<p.ID) != 0)
		seen |= 1 << p.ID
	}
}

func (r *reader) checkProperty(p *Property, place places, repeated bool) {
	switch rule, id := propertyRules[p.ID], uint8(p.ID); {
	case rule.places&place == 0:
		r.fail(Malformed, "cannot have the property %#02x", id)
	case repeated && p.ID != UserProperty && (p.ID != SubscriptionID || place != inPublish):
		r.fail(ProtocolError, "has the property %#02x twice", id)
	case rule.positive && p.Number == 0 || rule.form == flagForm && p.Number > 1:
		r.fail(ProtocolError, "has the value %d for the property %#02x", p.Number, id)
	case p.ID == ResponseTopic && (len(p.Data) == 0 || HasWildcard(p.Data)):
		r.fail(ProtocolError, "has a response topic that is empty or has a wildcard")
	}
}
