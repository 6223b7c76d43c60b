package settings

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"example.com/tandem/impl/broker"
)

// reloadable is the flags whose new values broker.Reload puts in force, apart from the
// limits on users and the files for TLS, CURVE and taps.
var reloadable = []string{"token-file", "cluster-token-file", "cluster-ca", "max-connections", "max-clients"}

// Values is the text of some flags, by name. A repeatable flag has one item for each use.
type Values map[string][]string

// CommandLine returns the flags that have been set. It precedes Complete, which sets more.
func CommandLine(flags *pflag.FlagSet) Values {
	values := Values{}
	flags.Visit(func(flag *pflag.Flag) { values[flag.Name] = textOf(flag) })
	return values
}

func textOf(flag *pflag.Flag) []string {
	if list, repeatable := flag.Value.(pflag.SliceValue); repeatable {
		return list.GetSlice()
	}
	return []string{flag.Value.String()}
}

// Apply sets the same flags in another set.
func (v Values) Apply(flags *pflag.FlagSet) error {
	for name, items := range v {
		for _, text := range items {
			if err := flags.Set(name, text); err != nil {
				return fmt.Errorf("--%s: %w", name, err)
			}
		}
	}
	return nil
}

// NeedRestart names the flags that differ from those with which the broker started, and
// that a reload cannot change. fields is what broker.Reload returned.
func NeedRestart(started, now *pflag.FlagSet, fields []string) (names []string) {
	now.VisitAll(func(flag *pflag.Flag) {
		reloads := slices.Contains(reloadable, flag.Name) || strings.HasPrefix(flag.Name, userLimitPrefix) ||
			strings.HasPrefix(flag.Name, "tls-") && !slices.Contains(fields, "TLS") ||
			flag.Name == "curve-key-file" && !slices.Contains(fields, "Stock.CurveKey") ||
			strings.HasPrefix(flag.Name, "tap-") && !slices.Contains(fields, "Stock.TapLogins")
		if !reloads && !slices.Equal(textOf(flag), textOf(started.Lookup(flag.Name))) {
			names = append(names, flag.Name)
		}
	})
	return names
}

// RenewAuthorities reads the files of authorities into config again, if they have changed since
// they were last read, and reports whether it did. Certificates need no such call, since each
// handshake looks at their files.
func (b *Broker) RenewAuthorities(config *broker.Config) (bool, error) {
	changed := b.authoritiesChanged()
	if changed == b.authoritiesSeen || config.TLS == nil {
		return false, nil
	}
	b.authoritiesSeen = changed
	clients, err := readAuthorities(b.ClientAuthority)
	if err != nil {
		return false, err
	}
	members, err := readAuthorities(b.ClusterAuthority)
	if err != nil {
		return false, err
	}
	config.TLS = config.TLS.Clone()
	config.TLS.ClientCAs = clients
	if members != nil && config.Cluster != nil {
		member := *config.Cluster
		member.TLS = member.TLS.Clone()
		member.TLS.RootCAs, config.Cluster = members, &member
	}
	return true, nil
}

func (b *Broker) authoritiesChanged() [2]int64 {
	return lastChanged([2]string{b.ClientAuthority, b.ClusterAuthority})
}
