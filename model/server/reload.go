package server

import (
	"fmt"

	"example.com/tandem/model/access"
	"example.com/tandem/model/edge"
	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
)

var errRulesRemoved = fmt.Errorf("%w: the new settings have no rules, which would let everybody do everything; restart the broker if that is meant",
	message.ErrInvalid)

// withReloadable returns c with those of next's settings that a running server can change.
// To make a setting reloadable, copy it here. Live messaging is given its whole Config
// again, and any other part that keeps a copy of the setting is told in Reload.
func (c Config) withReloadable(next Config) Config {
	c.Live.Access, c.Live.Clients = next.Live.Access, next.Live.Clients
	c.Live.Terms.Secured = c.Live.Terms.Secured || next.Live.Access.HasRules()
	return c
}

// Reload puts in force those of next's settings that can change, and ends whatever they
// no longer permit. It ignores the other settings. If it fails, nothing has changed.
func (s *Server) Reload(now machine.Time, next Config) error {
	s.env.Now = now
	config := s.config.withReloadable(next)
	if s.config.Live.Access.HasRules() && !config.Live.Access.HasRules() {
		return errRulesRemoved
	}
	if err := config.check(); err != nil || s.phase == stopped {
		return err
	}
	s.config = config
	s.live.Reload(config.Live)
	s.stock.SetPolicy(config.Live.Access)
	if s.queues != nil {
		s.queues.RecheckPushes()
		s.door.SetPolicy(config.Live.Access)
	}
	if s.gateways != nil {
		s.gateways.Reload()
	}
	for _, owner := range s.env.Owners() {
		if conn, ok := owner.(*link.Conn); ok && conn.Accepted() {
			s.recheck(conn)
		}
	}
	if s.phase != unstarted {
		s.advance()
	}
	return nil
}

// recheck applies new rules to a connection on the native port.
func (s *Server) recheck(conn *link.Conn) {
	policy := s.config.Live.Access
	err := policy.CheckLogin(conn.Login)
	if err == nil && conn.Administers {
		err = policy.User(conn.Login.User).CheckAdmin(access.Everything)
	}
	if err != nil {
		conn.Close(err)
	} else if c, ok := conn.Handler.(*client); ok && c.durable != nil {
		c.durable.Regrant(&edge.Regrant{Grant: c.live.Grant})
	}
}
