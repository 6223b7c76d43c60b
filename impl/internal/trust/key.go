package trust

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"

	"example.com/tandem/model/access"
)

// claimText is what a key signs to show a broker that it owns its ID. Like a
// token, the signature is shown to brokers only. It is of no use against a client,
// which demands a TLS handshake.
const claimText = "tandem client ID, version 1"

// Key is the key pair of one incarnation of a client.
type Key struct {
	private ed25519.PrivateKey
	// certificate is only a wrapper for the key: nobody checks a name or a date.
	certificate func() (*tls.Certificate, error)
}

// NewKey makes a key.
func NewKey() *Key {
	seed := make([]byte, ed25519.SeedSize)
	_, _ = rand.Read(seed) // it cannot fail
	k := &Key{private: ed25519.NewKeyFromSeed(seed)}
	k.certificate = sync.OnceValues(func() (*tls.Certificate, error) {
		blank := &x509.Certificate{}
		der, err := x509.CreateCertificate(rand.Reader, blank, blank, k.public(), k.private)
		return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: k.private}, err
	})
	return k
}

// ID returns the client ID that only this key can prove.
func (k *Key) ID() uint64 { return idOf(k.public()) }

func (k *Key) public() ed25519.PublicKey { return k.private.Public().(ed25519.PublicKey) }

func idOf(public ed25519.PublicKey) uint64 {
	sum := sha256.Sum256(public)
	return binary.BigEndian.Uint64(sum[:]) | access.KeyedBit
}

// claim returns the public key followed by its signature of claimText.
func (k *Key) claim() string {
	return string(k.public()) + string(ed25519.Sign(k.private, []byte(claimText)))
}

// checkClaim returns the ID that a claim proves, or zero.
func checkClaim(claim string) uint64 {
	if len(claim) != ed25519.PublicKeySize+ed25519.SignatureSize {
		return 0
	}
	public, signature := []byte(claim[:ed25519.PublicKeySize]), []byte(claim[ed25519.PublicKeySize:])
	if !ed25519.Verify(public, []byte(claimText), signature) {
		return 0
	}
	return idOf(public)
}

// config returns the TLS settings for either end of a link between clients. The
// dialler names the ID that it expects, and the listener, with zero, takes any.
func (k *Key) config(expected uint64) *tls.Config {
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		SessionTicketsDisabled: true,
		ClientAuth:             tls.RequireAnyClientCert,
		GetCertificate:         func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return k.certificate() },
		GetClientCertificate:   func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return k.certificate() },
		// The ID from the broker takes the place of a chain and a host name.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			switch id := provenID(state); {
			case id == 0:
				return errors.New("the peer's certificate holds no Ed25519 key")
			case expected != 0 && id != expected:
				return fmt.Errorf("another client than %016x is at this address", expected)
			}
			return nil
		},
	}
}

func provenID(state tls.ConnectionState) uint64 {
	if len(state.PeerCertificates) > 0 {
		if public, ok := state.PeerCertificates[0].PublicKey.(ed25519.PublicKey); ok {
			return idOf(public)
		}
	}
	return 0
}
