package settings

import (
	"crypto/tls"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/defaults"
)

// Broker holds the broker's flags that are not fields of broker.Config.
type Broker struct {
	TokenFile, Cert, Key, ClientAuthority string

	CurveKeyFile                  string
	TapKeyFiles, TapPasswordFiles []string // each as FILE or ADDRESS=FILE

	Cluster                            broker.Cluster
	Members                            []string // each as NAME=ADDRESS
	ClusterTokenFile, ClusterAuthority string

	file *settingsFile // nil if there is none
	// authoritiesSeen is when the files of authorities had last changed, as of their last reading.
	authoritiesSeen [2]int64
}

// Complete fills in the flags that the command line left out, which are bound to
// the fields of b and config. It then sets config's TLS, Access, Cluster and stock logins.
func (b *Broker) Complete(flags *pflag.FlagSet, config *broker.Config, warn Warn) (err error) {
	b.file, err = applySettings(flags, warn)
	if err == nil {
		err = b.configureSecurity(config, warn)
	}
	if err == nil {
		err = b.configureStock(&config.Stock)
	}
	if err != nil {
		return b.Locate(err)
	}
	return b.configureCluster(flags, config)
}

func (b *Broker) configureSecurity(config *broker.Config, warn Warn) (err error) {
	b.authoritiesSeen = b.authoritiesChanged()
	config.TLS, err = b.readTLS(warn)
	if err != nil {
		return err
	}
	config.Access, err = b.file.readAccess()
	if err != nil {
		return err
	}
	token, err := findToken(b.TokenFile)
	switch {
	case err != nil || token == "":
		return err
	case config.Access == nil:
		config.Access = &broker.Access{}
	case len(config.Access.Users) > 0:
		// The token most likely belongs to a client, and is set for the whole shell.
		warn("warning: the shared token is ignored, since the settings list users")
		return nil
	}
	all := broker.AllTopics()
	config.Access.Users = []broker.User{{
		Name: defaults.SharedUser, Tokens: []string{token}, Permissions: broker.Permissions{Publish: all, Subscribe: all, Admin: all},
	}}
	return nil
}

func (b *Broker) readTLS(warn Warn) (*tls.Config, error) {
	if b.Cert == "" && b.Key == "" {
		if b.ClientAuthority != "" {
			return nil, errors.New("--tls-client-ca needs --tls-cert and --tls-key")
		}
		return nil, nil
	}
	pair, err := watchKeyPair(b.Cert, b.Key, warn)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{
		GetCertificate:       func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return pair.current(), nil },
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return pair.current(), nil },
	}
	config.ClientCAs, err = readAuthorities(b.ClientAuthority)
	if config.ClientCAs != nil {
		config.ClientAuth = tls.RequireAndVerifyClientCert
	}
	return config, err
}

func (b *Broker) configureCluster(flags *pflag.FlagSet, config *broker.Config) (err error) {
	c := &b.Cluster
	switch {
	case len(b.Members) == 0 && c.Name == "" && !c.Bootstrap:
		return nil
	case len(b.Members) == 0 || c.Name == "" || config.Data == "":
		return errors.New("a member of a cluster needs --name, --cluster and --data")
	case b.ClusterAuthority != "" && config.TLS == nil:
		return errors.New("--cluster-ca needs --tls-cert and --tls-key")
	}
	config.Cluster, c.Members = c, map[string]string{}
	for _, text := range b.Members {
		name, address, err := ParseMember(text)
		if err != nil {
			return fmt.Errorf("--cluster: %w", err)
		}
		if c.Members[name] != "" {
			return fmt.Errorf("--cluster names %q twice", name)
		}
		c.Members[name] = address
	}
	if !flags.Changed("listen") && config.Listen == broker.DefaultAddress {
		config.Listen = c.Members[c.Name]
	}
	if b.ClusterTokenFile != "" {
		c.Token, err = readToken(b.ClusterTokenFile)
	}
	if err == nil && b.ClusterAuthority != "" {
		c.TLS = &tls.Config{GetClientCertificate: config.TLS.GetClientCertificate}
		c.TLS.RootCAs, err = readAuthorities(b.ClusterAuthority)
	}
	return err
}

// ParseMember splits NAME=ADDRESS.
func ParseMember(text string) (name, address string, err error) {
	name, address, _ = strings.Cut(text, "=")
	name, address = strings.TrimSpace(name), strings.TrimSpace(address)
	if name == "" || address == "" {
		return "", "", fmt.Errorf("%q is not NAME=ADDRESS", text)
	}
	return name, address, nil
}
