package zmtp

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/go-zeromq/zmq4"
	"golang.org/x/crypto/curve25519"
	"golang.org/x/crypto/nacl/box"

	"example.com/tandem/impl/curvekey"
)

// CURVE proves the lasting keys, C and S, and agrees on a pair that lasts for one
// connection, C' and S'. A box is written [contents](from, to), and follows its nonce.
//
//	client ── HELLO: version, padding, C', [zeros](C', S) ─────────────────▶ server
//	       ◀─ WELCOME: [S', cookie](S, C') ─────────────────────────────────
//	       ── INITIATE: cookie, [C, [C', S](C, S'), metadata](C', S') ─────▶
//	       ◀─ READY: [metadata](S', C'), or ERROR ──────────────────────────
const (
	curveVersion = "\x01\x00"
	keyBytes     = len(curvekey.Key{})
	paddingBytes = 72
	zerosBytes   = 64
	cookieBytes  = 96
	vouchBytes   = nonceBytes - len(vouchNonce) + box.Overhead + 2*keyBytes
)

// A nonce is one of these prefixes, and then a counter of 8 bytes or 16 random ones.
const (
	nonceBytes = 24

	helloNonce         = "CurveZMQHELLO---"
	welcomeNonce       = "WELCOME-"
	initiateNonce      = "CurveZMQINITIATE"
	vouchNonce         = "VOUCH---"
	readyNonce         = "CurveZMQREADY---"
	clientMessageNonce = "CurveZMQMESSAGEC"
	serverMessageNonce = "CurveZMQMESSAGES"
)

var (
	errWrongServerKey = errors.New("the peer's CURVE handshake is not for this broker's key; check its ZMQ_CURVE_SERVERKEY")
	errUnproven       = errors.New("the peer's CURVE handshake does not prove its key")
)

// sharedKey seals and opens the boxes between two keys. One that is nil opens nothing.
type sharedKey [keyBytes]byte

// share is box.Precompute, but returns nil for the few public keys with which the
// result is known to everybody.
func share(secret, public curvekey.Key) *sharedKey {
	if _, err := curve25519.X25519(secret[:], public[:]); err != nil {
		return nil
	}
	var key [keyBytes]byte
	box.Precompute(&key, (*[keyBytes]byte)(&public), (*[keyBytes]byte)(&secret))
	return (*sharedKey)(&key)
}

// seal appends the end of a nonce, and then a box.
func (k *sharedKey) seal(dst []byte, prefix string, suffix, contents []byte) []byte {
	var nonce [nonceBytes]byte
	copy(nonce[copy(nonce[:], prefix):], suffix)
	return box.SealAfterPrecomputation(append(dst, suffix...), contents, &nonce, (*[keyBytes]byte)(k))
}

// open appends the contents of what seal wrote.
func (k *sharedKey) open(dst []byte, prefix string, sealed []byte) ([]byte, bool) {
	if k == nil || len(prefix)+len(sealed) < nonceBytes {
		return nil, false
	}
	var nonce [nonceBytes]byte
	suffix := copy(nonce[copy(nonce[:], prefix):], sealed)
	return box.OpenAfterPrecomputation(dst, sealed[suffix:], &nonce, (*[keyBytes]byte)(k))
}

func randomBytes(count int) []byte {
	data := make([]byte, count)
	_, _ = rand.Read(data) // It never fails.
	return data
}

func (m *mechanism) acceptCurve(s Server, admit func(Login) error) (net.Conn, error) {
	const keyAt = len(curveVersion) + paddingBytes
	hello, err := m.receive(zmq4.CmdHello)
	if err != nil {
		return nil, err
	}
	if len(hello) != keyAt+keyBytes+counterBytes+box.Overhead+zerosBytes || !bytes.HasPrefix(hello, []byte(curveVersion)) {
		return nil, errMalformed
	}
	theirs := curvekey.Key(hello[keyAt:])
	first := share(s.Secret, theirs)
	if _, ok := first.open(nil, helloNonce, hello[keyAt+keyBytes:]); !ok {
		return nil, errWrongServerKey
	}
	// The cookie lets a server forget a connection in mid-handshake, and means nothing to
	// the client. This server forgets nothing, so random bytes will do.
	own, cookie := curvekey.NewSecret(), randomBytes(cookieBytes)
	public := own.Public()
	m.send(zmq4.CmdWelcome, first.seal(nil, welcomeNonce, randomBytes(nonceBytes-len(welcomeNonce)), append(public[:], cookie...)))

	initiate, err := m.receive(zmq4.CmdInitiate)
	if err != nil {
		return nil, err
	}
	c := newCurveConn(m.guard.Conn, share(own, theirs), serverMessageNonce, clientMessageNonce, s.FrameBytes)
	sealed, returned := bytes.CutPrefix(initiate, cookie)
	contents, ok := c.openNext(nil, initiateNonce, sealed)
	if !returned || !ok || len(contents) < keyBytes+vouchBytes {
		return nil, errMalformed
	}
	client, server := curvekey.Key(contents), s.Secret.Public()
	vouch, _ := share(own, client).open(nil, vouchNonce, contents[keyBytes:][:vouchBytes])
	if !bytes.Equal(vouch, append(theirs[:], server[:]...)) {
		return nil, errUnproven
	}
	if err := m.takeMetadata(contents[keyBytes+vouchBytes:]); err != nil {
		return nil, err
	}
	if err := admit(Login{Mechanism: Curve, Key: client}); err != nil {
		return nil, m.deny(errorCommand, err)
	}
	m.send(zmq4.CmdReady, c.sealNext(nil, readyNonce, m.metadata(nil)))
	return c, nil
}

func (m *mechanism) connectCurve(client Client) (net.Conn, error) {
	own := curvekey.NewSecret()
	public, first := own.Public(), share(own, client.ServerKey)
	if first == nil {
		return nil, errors.New("the peer's public key is not one that CURVE can use")
	}
	c := newCurveConn(m.guard.Conn, first, clientMessageNonce, serverMessageNonce, client.FrameBytes)
	hello := slices.Concat([]byte(curveVersion), make([]byte, paddingBytes), public[:])
	m.send(zmq4.CmdHello, c.sealNext(hello, helloNonce, make([]byte, zerosBytes)))

	welcome, err := m.receive(zmq4.CmdWelcome)
	if errors.Is(m.guard.fault, hungUp{}) {
		m.guard.fault = fmt.Errorf("%w, as it does if its CURVE key is not %s", hungUp{}, client.ServerKey.Z85())
	}
	if err != nil {
		return nil, err
	}
	contents, _ := first.open(nil, welcomeNonce, welcome)
	if len(contents) != keyBytes+cookieBytes {
		return nil, errUnproven
	}
	theirs, cookie := curvekey.Key(contents), contents[keyBytes:]
	c.key = share(own, theirs)
	if c.key == nil {
		return nil, errMalformed
	}
	lasting, vouch := client.Secret.Public(), append(public[:], client.ServerKey[:]...)
	proof := share(client.Secret, theirs).seal(lasting[:], vouchNonce, randomBytes(nonceBytes-len(vouchNonce)), vouch)
	m.send(zmq4.CmdInitiate, c.sealNext(cookie, initiateNonce, append(proof, m.metadata(nil)...)))

	ready, err := m.receive(zmq4.CmdReady)
	if err != nil {
		return nil, err
	}
	metadata, ok := c.openNext(nil, readyNonce, ready)
	if !ok {
		return nil, errMalformed
	}
	return c, m.takeMetadata(metadata)
}
