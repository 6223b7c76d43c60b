// Package certtest makes throwaway certificates for tests.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package certtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// Authority signs certificates.
type Authority struct {
	tls.Certificate
	Pool *x509.CertPool
}

// NewAuthority returns an authority that nobody else trusts.
func NewAuthority() *Authority {
	a := &Authority{Pool: x509.NewCertPool()}
	a.Certificate = a.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "test authority"},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	a.Pool.AddCert(a.Leaf)
	return a
}

// Issue returns a certificate in name, good for a client or a server on loopback.
func (a *Authority) Issue(name string) tls.Certificate {
	return a.sign(&x509.Certificate{
		Subject:     pkix.Name{CommonName: name},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	})
}

// Server returns a broker's settings, which demand a certificate if mutual.
func (a *Authority) Server(mutual bool) *tls.Config {
	config := &tls.Config{Certificates: []tls.Certificate{a.Issue("broker")}, RootCAs: a.Pool}
	if mutual {
		config.ClientCAs, config.ClientAuth = a.Pool, tls.RequireAndVerifyClientCert
	}
	return config
}

// Client returns a client's settings, with a certificate unless name is empty.
func (a *Authority) Client(name string) *tls.Config {
	config := &tls.Config{RootCAs: a.Pool}
	if name != "" {
		config.Certificates = []tls.Certificate{a.Issue(name)}
	}
	return config
}

// PEM returns a certificate and its key as files hold them.
func PEM(certificate tls.Certificate) (public, private string) {
	key := must(x509.MarshalPKCS8PrivateKey(certificate.PrivateKey))
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
}

func (a *Authority) sign(template *x509.Certificate) tls.Certificate {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	parent, signer := a.Leaf, a.PrivateKey
	if parent == nil {
		parent, signer = template, key
	}
	der := must(x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: must(x509.ParseCertificate(der))}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
