package zmtp

import "github.com/go-zeromq/zmq4"

// PLAIN has the client send its name and password in the clear.
//
//	client ── HELLO: size, name, size, password ─▶ server
//	       ◀─ WELCOME ────────────────────────────
//	       ── INITIATE: metadata ────────────────▶
//	       ◀─ READY: metadata, or ERROR ──────────

// MaxPlainBytes is the longest name or password that PLAIN can carry.
const MaxPlainBytes = 255

// libzmqPlainError begins an ERROR command in libzmq's PLAIN, whose source runs the
// name's length into its first letter. Its clients recognize no other spelling.
const libzmqPlainError = "\x5ERROR"

func (m *mechanism) acceptPlain(admit func(Login) error) error {
	hello, err := m.receive(zmq4.CmdHello)
	if err != nil {
		return err
	}
	name, rest, named := cutShort(hello)
	password, rest, whole := cutShort(rest)
	if !named || !whole || len(rest) > 0 {
		return errMalformed
	}
	m.send(zmq4.CmdWelcome, nil)
	if err := m.receiveMetadata(zmq4.CmdInitiate); err != nil {
		return err
	}
	if err := admit(Login{Mechanism: Plain, Name: name, Password: password}); err != nil {
		return m.deny(libzmqPlainError, err)
	}
	m.send(zmq4.CmdReady, m.metadata(nil))
	return nil
}

func (m *mechanism) connectPlain(c Client) error {
	m.send(zmq4.CmdHello, appendShort(appendShort(nil, c.Name), c.Password))
	if _, err := m.receive(zmq4.CmdWelcome); err != nil {
		return err
	}
	m.send(zmq4.CmdInitiate, m.metadata(nil))
	return m.receiveMetadata(zmq4.CmdReady)
}

// appendShort appends text after one byte for its size.
func appendShort(dst []byte, text string) []byte {
	return append(append(dst, byte(len(text))), text...)
}

func cutShort(data []byte) (text string, rest []byte, ok bool) {
	if len(data) == 0 || len(data) <= int(data[0]) {
		return "", nil, false
	}
	end := 1 + int(data[0])
	return string(data[1:end]), data[end:], true
}
