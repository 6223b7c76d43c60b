package zmtp

import (
	"cmp"
	"net"
	"slices"

	"example.com/tandem/impl/curvekey"
	"example.com/tandem/model/machine"
)

// Mechanism is the name of a security mechanism, as a greeting has it.
type Mechanism string

// The mechanisms.
const (
	Null  Mechanism = "NULL"  // RFC 37
	Plain Mechanism = "PLAIN" // RFC 24
	Curve Mechanism = "CURVE" // RFCs 25 and 26
)

// Login is what a stock socket has shown: with PLAIN a name and a password, which have
// yet to be checked, and with CURVE a public key, whose secret it has proved to hold.
type Login struct {
	Mechanism      Mechanism
	Name, Password string
	Key            curvekey.Key
}

// Server is the listening end on a stock port. The zero value takes NULL.
type Server struct {
	// Mechanisms is those that a peer may choose from.
	Mechanisms []Mechanism
	// Secret is the server's CURVE key.
	Secret curvekey.Key
	// FrameBytes bounds a frame that CURVE has to hold whole in order to decrypt it.
	FrameBytes int
}

// Accept shakes hands, and returns the connection to go on with, on which frames are not
// encrypted. admit may return an error. If that is a Refusal, the peer is told.
func (s Server) Accept(conn net.Conn, port machine.Port, admit func(Login) error) (net.Conn, error) {
	offered := s.Mechanisms
	if len(offered) == 0 {
		offered = []Mechanism{Null}
	}
	m := newMechanism(conn, stockTypes[port], offered...)
	m.greetInSteps()
	err := m.open(true, func() (err error) {
		switch m.name {
		case Plain:
			return m.acceptPlain(admit)
		case Curve:
			conn, err = m.acceptCurve(s, admit)
			return err
		default:
			return m.acceptNull(func(Metadata) error { return admit(Login{Mechanism: Null}) })
		}
	})
	return conn, err
}

// Client is the dialling end of a tap. The zero value uses NULL.
type Client struct {
	Mechanism Mechanism
	// Name and Password are for PLAIN, and have at most MaxPlainBytes each.
	Name, Password string
	// Secret is the client's CURVE key, and ServerKey the public one that its peer must prove.
	Secret, ServerKey curvekey.Key
	// FrameBytes is as in Server.
	FrameBytes int
}

// Connect shakes hands, and returns the connection to go on with, as Server.Accept does.
func (c Client) Connect(conn net.Conn, port machine.Port) (net.Conn, error) {
	m := newMechanism(conn, stockTypes[port], cmp.Or(c.Mechanism, Null))
	m.greetInSteps()
	err := m.open(false, func() (err error) {
		switch m.name {
		case Plain:
			return m.connectPlain(c)
		case Curve:
			conn, err = m.connectCurve(c)
			return err
		default:
			return m.connectNull(nil)
		}
	})
	return conn, err
}

// greetInSteps reads the peer's mechanism before this end's greeting is complete. That lets
// a listener answer with the same one. It is also the only way to learn the mechanism of a
// libzmq that has another, which hangs up on a whole greeting without finishing its own.
func (m *mechanism) greetInSteps() {
	g := m.guard
	opening := make([]byte, greetingBytes-1)
	copy(opening, signature)
	copy(opening[mechanismAt:], m.name)
	if len(g.offered) > 1 {
		opening = opening[:len(signature)]
	}
	_, _ = g.Write(opening)
	g.sentAhead, g.fault = len(opening), g.readUnit()
	if slices.Contains(g.offered, g.peerMechanism) {
		m.name = g.peerMechanism
	}
}
