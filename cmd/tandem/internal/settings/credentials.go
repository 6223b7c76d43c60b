package settings

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"example.com/tandem/cmd/tandem/internal/localfile"
	"example.com/tandem/impl/client"
)

const (
	// TokenVariable holds a token itself. No flag does, since anybody on the
	// machine can read a command line.
	TokenVariable     = "TANDEM_TOKEN"
	maxTokenFileBytes = 64 << 10
	maxPEMBytes       = 4 << 20
)

// Credentials holds the flags by which a client and its broker authenticate each other.
type Credentials struct {
	TokenFile, Authority, Cert, Key, ServerName string
	UseTLS                                      bool
}

var credentialFlags = []string{"token-file", "tls", "tls-ca", "tls-cert", "tls-key", "tls-server-name"}

// Options completes c from the environment, through the flags that are bound to
// its fields, and reads the files that it names.
func (c *Credentials) Options(flags *pflag.FlagSet, warn Warn) ([]client.Option, error) {
	if err := applyVariables(flags, credentialFlags); err != nil {
		return nil, err
	}
	token, err := findToken(c.TokenFile)
	if err != nil {
		return nil, err
	}
	options := []client.Option{client.WithToken(token)}
	if !c.UseTLS && cmp.Or(c.Authority, c.Cert, c.Key, c.ServerName) == "" {
		return options, nil
	}
	config := &tls.Config{ServerName: c.ServerName}
	config.RootCAs, err = readAuthorities(c.Authority)
	if err != nil {
		return nil, err
	}
	if c.Cert != "" || c.Key != "" {
		pair, err := watchKeyPair(c.Cert, c.Key, warn)
		if err != nil {
			return nil, err
		}
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return pair.current(), nil }
	}
	return append(options, client.WithTLS(config)), nil
}

// findToken returns the token in a file or, with no file, in the environment.
func findToken(path string) (string, error) {
	if path == "" {
		return strings.TrimSpace(os.Getenv(TokenVariable)), nil
	}
	return readToken(path)
}

func readToken(path string) (string, error) {
	text, err := localfile.ReadText(path, maxTokenFileBytes)
	switch words := strings.Fields(string(text)); {
	case err != nil:
		return "", fmt.Errorf("reading a token: %w", err)
	case len(words) != 1:
		return "", fmt.Errorf("%s must hold one token and nothing else, and has %d words", path, len(words))
	default:
		return words[0], nil
	}
}

// readAuthorities returns nil, which stands for the system's, if path is empty.
func readAuthorities(path string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	data, err := localfile.ReadText(path, maxPEMBytes)
	if err != nil {
		return nil, fmt.Errorf("reading the certificate authorities: %w", err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(data) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return pool, nil
}
