package main

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"example.com/tandem/impl/client"
)

const (
	// tokenVariable holds a token itself. No flag does, since anybody on the
	// machine can read a command line.
	tokenVariable     = "TANDEM_TOKEN"
	maxTokenFileBytes = 64 << 10
	maxPEMBytes       = 4 << 20
)

// credentials is the flags by which a client and its broker know each other.
type credentials struct {
	tokenFile                        string
	useTLS                           bool
	authority, cert, key, serverName string
}

var credentialFlags = []string{"token-file", "tls", "tls-ca", "tls-cert", "tls-key", "tls-server-name"}

func (c *credentials) addFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&c.tokenFile, "token-file", "", "a `file` that holds the token to log in with; or set $"+tokenVariable)
	flags.BoolVar(&c.useTLS, "tls", false, "use TLS, trusting the system's authorities; any --tls-* flag implies it")
	flags.StringVar(&c.authority, "tls-ca", "", "a PEM `file` of the authorities to trust instead")
	flags.StringVar(&c.cert, "tls-cert", "", "a PEM `file` with this client's certificate, for mutual TLS")
	flags.StringVar(&c.key, "tls-key", "", "a PEM `file` with that certificate's key")
	flags.StringVar(&c.serverName, "tls-server-name", "", "the `name` in the broker's certificate (default: the host in --broker)")
}

func (c *credentials) options(command *cobra.Command) ([]client.Option, error) {
	if err := applyVariables(command.Flags(), credentialFlags); err != nil {
		return nil, err
	}
	token, err := findToken(c.tokenFile)
	if err != nil {
		return nil, err
	}
	options := []client.Option{client.WithToken(token)}
	if !c.useTLS && cmp.Or(c.authority, c.cert, c.key, c.serverName) == "" {
		return options, nil
	}
	config := &tls.Config{ServerName: c.serverName}
	if config.RootCAs, err = readAuthorities(c.authority); err != nil {
		return nil, err
	}
	if c.cert != "" || c.key != "" {
		pair, err := watchKeyPair(command, c.cert, c.key)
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
		return strings.TrimSpace(os.Getenv(tokenVariable)), nil
	}
	return readToken(path)
}

func readToken(path string) (string, error) {
	text, err := readText(path, maxTokenFileBytes)
	switch words := strings.Fields(string(text)); {
	case err != nil:
		return "", fmt.Errorf("reading a token: %w", err)
	case len(words) != 1:
		return "", fmt.Errorf("%s must hold one token and nothing else, and has %d words", path, len(words))
	default:
		return words[0], nil
	}
}

// readText reads a file that may have a byte order mark, or be in UTF-16 as
// PowerShell writes it.
func readText(path string, limit int64) ([]byte, error) {
	data, err := readAtMost(path, limit+1)
	if err != nil {
		return nil, err
	}
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %d bytes", path, limit)
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}

// readAuthorities returns nil, which stands for the system's, if path is empty.
func readAuthorities(path string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	data, err := readText(path, maxPEMBytes)
	if err != nil {
		return nil, fmt.Errorf("reading the certificate authorities: %w", err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(data) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return pool, nil
}

func readKeyPair(certPath, keyPath string) (*tls.Certificate, error) {
	if certPath == "" || keyPath == "" {
		return nil, errors.New("--tls-cert and --tls-key go together")
	}
	cert, certErr := readText(certPath, maxPEMBytes)
	key, keyErr := readText(keyPath, maxPEMBytes)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return nil, fmt.Errorf("reading the certificate and its key: %w", err)
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, fmt.Errorf("%s and %s are not a certificate and its key: %w", certPath, keyPath, err)
	}
	return &pair, nil
}
