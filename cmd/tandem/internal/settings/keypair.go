package settings

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"sync"

	"example.com/tandem/cmd/tandem/internal/localfile"
)

// keyPair is a certificate that is read again when its files change, so that
// renewing it needs no restart.
type keyPair struct {
	warn  Warn
	paths [2]string

	mutex       sync.Mutex
	certificate *tls.Certificate
	seen        [2]int64 // when the files had last changed, as of the last reading
}

func watchKeyPair(certPath, keyPath string, warn Warn) (*keyPair, error) {
	p := &keyPair{warn: warn, paths: [2]string{certPath, keyPath}}
	p.seen = p.changed()
	var err error
	p.certificate, err = readKeyPair(certPath, keyPath)
	return p, err
}

func (p *keyPair) changed() [2]int64 { return lastChanged(p.paths) }

func lastChanged(paths [2]string) (times [2]int64) {
	for i, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			times[i] = info.ModTime().UnixNano()
		}
	}
	return times
}

// current returns the last valid pair while only one of the files has been replaced.
func (p *keyPair) current() *tls.Certificate {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if changed := p.changed(); changed != p.seen {
		p.seen = changed
		if renewed, err := readKeyPair(p.paths[0], p.paths[1]); err != nil {
			p.warn("warning: keeping the old certificate: %v", err)
		} else {
			p.certificate = renewed
		}
	}
	return p.certificate
}

func readKeyPair(certPath, keyPath string) (*tls.Certificate, error) {
	if certPath == "" || keyPath == "" {
		return nil, errors.New("--tls-cert and --tls-key go together")
	}
	cert, certErr := localfile.ReadText(certPath, maxPEMBytes)
	key, keyErr := localfile.ReadText(keyPath, maxPEMBytes)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return nil, fmt.Errorf("reading the certificate and its key: %w", err)
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, fmt.Errorf("%s and %s are not a certificate and its key: %w", certPath, keyPath, err)
	}
	return &pair, nil
}
