package broker

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"example.com/tandem/impl/internal/tape"
	"example.com/tandem/model/message"
)

// inForce is the settings that the broker is running on.
type inForce struct {
	mutex  sync.Mutex // guards config, and makes reloads take turns
	config Config
	// security is Broker.security until the first reload.
	security atomic.Pointer[security]
}

// withReloadable returns c with those of next's settings that can change while a broker runs.
// To make a setting reloadable, copy it here and, if the machine uses it, in package server.
func (c Config) withReloadable(next Config) Config {
	c.Access = next.Access
	c.Limits.PerUser, c.Limits.Connections, c.Limits.Clients = next.Limits.PerUser, next.Limits.Connections, next.Limits.Clients
	if sameDemands(c.TLS, next.TLS) {
		c.TLS = next.TLS
	}
	if c.Stock.CurveKey != "" && next.Stock.CurveKey != "" {
		c.Stock.CurveKey = next.Stock.CurveKey
	}
	if slices.Equal(c.Stock.Taps, next.Stock.Taps) {
		c.Stock.TapLogins = next.Stock.TapLogins
	}
	if c.Cluster != nil && next.Cluster != nil {
		member := *c.Cluster
		member.Token, member.TLS = next.Cluster.Token, next.Cluster.TLS
		c.Cluster = &member
	}
	return c
}

// sameDemands reports whether a peer that met one's demands for TLS and for a certificate
// has met the other's.
func sameDemands(a, b *tls.Config) bool {
	return a == b || a != nil && b != nil && a.ClientAuth == b.ClientAuth
}

// Reload puts new settings in force with no restart: Access, the certificates and authorities
// in TLS, the limits PerUser, Connections and Clients, a Cluster's Token and TLS, and for new
// connections another Stock.CurveKey and Stock.TapLogins. Whatever
// they no longer permit ends at once, and its client is told why. A lower limit ends nothing.
//
// It returns the names of the other fields that differ from those in force, such as
// "Limits.PayloadBytes", which keep their values until a restart. After an error,
// nothing has changed. It is an error to leave a broker that has rules with none.
func (b *Broker) Reload(next Config) (needRestart []string, err error) {
	b.inForce.mutex.Lock()
	defer b.inForce.mutex.Unlock()
	config := b.inForce.config.withReloadable(next)
	rules, err := b.inForce.security.Load().successor(config)
	if err != nil {
		return nil, err
	}
	settings, err := config.model(rules)
	if err != nil {
		return nil, err
	}
	options := rules.hostOptions(config, nil)
	options.Dialer, err = rules.dialer(config)
	if err != nil {
		return nil, err
	}
	select {
	case <-b.stopped:
		return nil, fmt.Errorf("reload: %w", message.ErrClosed)
	default:
	}

	now := b.host.Lock()
	defer b.host.Unlock()
	b.recorder.In(tape.ServerTarget, "Reload", now, settings)
	if err := b.server.Reload(now, settings); err != nil {
		return nil, err
	}
	b.host.SetGate(options)
	b.inForce.config = config
	if earlier := b.inForce.security.Swap(rules); rules.anonymous && !earlier.anonymous {
		rules.warnIfExposed(b.address, true, config.TLS != nil)
	}
	return differences("", reflect.ValueOf(config), reflect.ValueOf(next)), nil
}

// differences names the fields in which two values of one type differ.
func differences(name string, a, b reflect.Value) (names []string) {
	switch value := a.Interface().(type) {
	case *slog.Logger:
		return nil
	case *tls.Config:
		if sameDemands(value, b.Interface().(*tls.Config)) {
			return nil
		}
		return []string{name}
	}
	switch {
	case reflect.DeepEqual(a.Interface(), b.Interface()):
	case a.Kind() == reflect.Pointer && !a.IsNil() && !b.IsNil():
		return differences(name, a.Elem(), b.Elem())
	case a.Kind() == reflect.Struct:
		if name != "" {
			name += "."
		}
		for i := range a.NumField() {
			if field := a.Type().Field(i); field.IsExported() {
				names = append(names, differences(name+field.Name, a.Field(i), b.Field(i))...)
			}
		}
	default:
		return []string{name}
	}
	return names
}
