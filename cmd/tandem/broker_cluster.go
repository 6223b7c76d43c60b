package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"example.com/tandem/impl/broker"
	"example.com/tandem/model/cluster"
)

// brokerCluster is the flags that make a broker a member of a cluster.
type brokerCluster struct {
	broker.Cluster
	members              []string
	tokenFile, authority string
}

// addBrokerCluster makes command complete config before it runs. It must come
// before addBrokerSettings, so that it runs after.
func addBrokerCluster(command *cobra.Command, config *broker.Config) {
	var c brokerCluster
	flags, defaults := command.Flags(), cluster.DefaultConfig()
	flags.StringVar(&c.Name, "name", "", "this broker's `name` in --cluster")
	flags.StringSliceVar(&c.members, "cluster", nil, "the `members` of this broker's cluster, as a=ADDRESS,b=ADDRESS,c=ADDRESS")
	flags.BoolVar(&c.Bootstrap, "bootstrap", false, "found the cluster; for the first start only")
	flags.Var(durationFlag(&c.ElectionTimeout, defaults.Election).positive(), "election-timeout",
		"how long a cluster's leader may be silent before it is replaced")
	flags.Var(sizeFlag(&c.LogBytes, defaults.RetainBytes).positive(), "cluster-log",
		"how much of the log is kept for a member that is away")
	flags.StringVar(&c.tokenFile, "cluster-token-file", "",
		"a `file` with the token to show other members (default: that of the first user who administers everything)")
	flags.StringVar(&c.authority, "cluster-ca", "",
		"a PEM `file` of the authorities behind other members' certificates (default: --tls-client-ca, or the system's)")
	run := command.RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := c.configure(command, config); err != nil {
			return badInput(err)
		}
		return run(command, args)
	}
}

func (c *brokerCluster) configure(command *cobra.Command, config *broker.Config) (err error) {
	switch {
	case len(c.members) == 0 && c.Name == "" && !c.Bootstrap:
		return nil
	case len(c.members) == 0 || c.Name == "" || config.Data == "":
		return errors.New("a member of a cluster needs --name, --cluster and --data")
	case c.authority != "" && config.TLS == nil:
		return errors.New("--cluster-ca needs --tls-cert and --tls-key")
	}
	config.Cluster, c.Members = &c.Cluster, map[string]string{}
	for _, text := range c.members {
		name, address, err := parseMember(text)
		if err != nil {
			return fmt.Errorf("--cluster: %w", err)
		}
		if c.Members[name] != "" {
			return fmt.Errorf("--cluster names %q twice", name)
		}
		c.Members[name] = address
	}
	if !command.Flags().Changed("listen") && config.Listen == broker.DefaultAddress {
		config.Listen = c.Members[c.Name]
	}
	if c.tokenFile != "" {
		c.Token, err = readToken(c.tokenFile)
	}
	if err == nil && c.authority != "" {
		c.TLS = &tls.Config{GetClientCertificate: config.TLS.GetClientCertificate}
		c.TLS.RootCAs, err = readAuthorities(c.authority)
	}
	return err
}

func parseMember(text string) (name, address string, err error) {
	name, address, _ = strings.Cut(text, "=")
	if name, address = strings.TrimSpace(name), strings.TrimSpace(address); name == "" || address == "" {
		return "", "", fmt.Errorf("%q is not NAME=ADDRESS", text)
	}
	return name, address, nil
}
