package main

import (
	"crypto/tls"
	"errors"

	"github.com/spf13/cobra"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/defaults"
	"example.com/tandem/model/message"
)

// sharedUser is the name of whoever has the broker's one shared token.
const sharedUser = "default"

// brokerSecurity is the flags that say who may use a broker.
type brokerSecurity struct {
	tokenFile, cert, key, clientAuthority string
}

// addBrokerSettings makes command complete config, from the environment and the
// settings file, before it runs.
func addBrokerSettings(command *cobra.Command, config *broker.Config) {
	var security brokerSecurity
	security.addFlags(command, config)
	addRecordFlags(command, &config.Record, &config.RecordBytes)
	run := command.RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		file, err := applySettings(command, accessSections...)
		if err == nil {
			err = security.configure(command, file, config)
		}
		if err != nil {
			return badInput(file.locate(err))
		}
		if err = run(command, args); errors.Is(err, message.ErrInvalid) {
			return badInput(file.locate(err))
		}
		return err
	}
}

func (s *brokerSecurity) addFlags(command *cobra.Command, config *broker.Config) {
	flags := command.Flags()
	flags.String(settingsFlag, "", "a YAML `file` of settings, users and permissions")
	flags.StringVar(&s.tokenFile, "token-file", "",
		"a `file` that holds one token, which every client must show; or set $"+tokenVariable)
	flags.StringVar(&s.cert, "tls-cert", "", "a PEM `file` with the broker's certificate; clients must then use TLS")
	flags.StringVar(&s.key, "tls-key", "", "a PEM `file` with that certificate's key")
	flags.StringVar(&s.clientAuthority, "tls-client-ca", "", "a PEM `file` of authorities; clients must show a certificate from one")
	flags.Var(durationFlag(&config.HandshakeTimeout, defaults.HandshakeTimeout).positive(), "handshake-timeout",
		"how long a peer has to finish its handshake")
	flags.Var(countFlag(&config.Limits.Connections, defaults.Connections).positive(), "max-connections",
		"the most connections, on all ports together")
	flags.Var(countFlag(&config.Limits.Handshakes, defaults.Handshakes).positive(), "max-handshakes",
		"the most handshakes in progress; the slowest gives way to the newest")
}

// configure completes config from the flags and the settings file, if any.
func (s *brokerSecurity) configure(command *cobra.Command, file *settingsFile, config *broker.Config) (err error) {
	if config.TLS, err = s.readTLS(command); err != nil {
		return err
	}
	if config.Access, err = file.readAccess(); err != nil {
		return err
	}
	token, err := findToken(s.tokenFile)
	switch {
	case err != nil || token == "":
		return err
	case config.Access == nil:
		config.Access = &broker.Access{}
	case len(config.Access.Users) > 0:
		// It is most likely some client's, set for the whole shell.
		notef(command, "warning: the shared token is ignored, since the settings list users")
		return nil
	}
	all := broker.AllTopics()
	config.Access.Users = []broker.User{{
		Name: sharedUser, Tokens: []string{token}, Permissions: broker.Permissions{Publish: all, Subscribe: all, Admin: all},
	}}
	return nil
}

func (s *brokerSecurity) readTLS(command *cobra.Command) (*tls.Config, error) {
	if s.cert == "" && s.key == "" {
		if s.clientAuthority != "" {
			return nil, errors.New("--tls-client-ca needs --tls-cert and --tls-key")
		}
		return nil, nil
	}
	pair, err := watchKeyPair(command, s.cert, s.key)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{
		GetCertificate:       func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return pair.current(), nil },
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return pair.current(), nil },
	}
	if config.ClientCAs, err = readAuthorities(s.clientAuthority); config.ClientCAs != nil {
		config.ClientAuth = tls.RequireAndVerifyClientCert
	}
	return config, err
}
