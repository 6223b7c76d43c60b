package main

import (
	"crypto/tls"
	"os"
	"sync"

	"github.com/spf13/cobra"
)

// keyPair is a certificate that follows its files, so that renewing it takes no
// restart.
type keyPair struct {
	command *cobra.Command
	paths   [2]string

	mutex       sync.Mutex
	certificate *tls.Certificate
	seen        [2]int64 // when the files had last changed, as of the last reading
}

func watchKeyPair(command *cobra.Command, certPath, keyPath string) (*keyPair, error) {
	p := &keyPair{command: command, paths: [2]string{certPath, keyPath}}
	p.seen = p.changed()
	var err error
	p.certificate, err = readKeyPair(certPath, keyPath)
	return p, err
}

func (p *keyPair) changed() (times [2]int64) {
	for i, path := range p.paths {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			times[i] = info.ModTime().UnixNano()
		}
	}
	return times
}

// current keeps to the last good pair while the files are half replaced.
func (p *keyPair) current() *tls.Certificate {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if changed := p.changed(); changed != p.seen {
		p.seen = changed
		if renewed, err := readKeyPair(p.paths[0], p.paths[1]); err != nil {
			notef(p.command, "warning: keeping the old certificate: %v", err)
		} else {
			p.certificate = renewed
		}
	}
	return p.certificate
}
