package queue

import (
	"fmt"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/queue/ledger"
)

// The sizes of ledger.Layout.
const (
	inlineBytes    = 16 << 10
	narrowFanOut   = 8
	entryBytes     = 512 << 10
	extentMessages = 256
)

// Format returns the ledger's format, or zero if that is not loaded.
func (s *Service) Format() uint64 {
	if s.ledger == nil {
		return 0
	}
	return s.ledger.Format()
}

// upgradeIfAgreed moves the ledger to the newest format that it needs and that every broker
// on the log knows. A broker with no users, limits or retained values stays readable by the earlier version.
func (s *Service) upgradeIfAgreed() (progress bool) {
	wanted, current := uint64(ledger.SharedFormat), max(s.ledger.Format(), s.upgradingTo)
	if s.policy() != nil || s.wantsFormat3 || s.expectsGateways {
		wanted = ledger.QuotaFormat
	}
	if current >= wanted || current >= s.log.Format() {
		return false
	}
	s.upgradingTo = min(wanted, s.log.Format())
	layout := ledger.Layout{
		InlineBytes: int64(s.Limit(inlineBytes)), NarrowFanOut: s.Limit(narrowFanOut),
		EntryBytes: int64(s.Limit(entryBytes)), ExtentMessages: uint64(s.Limit(extentMessages-2) + 2),
	}
	s.propose(&proposal{mustSync: true}, &ledger.Command{Kind: ledger.Upgrade, Layout: layout})
	return true
}

// needFormat2 returns why something cannot be done yet, or nil.
func (s *Service) needFormat2(what string) error {
	if s.ledger.Format() > 1 {
		return nil
	}
	return errNotUpgraded(what)
}

// needFormat3 moves the ledger to that format if it can, and otherwise returns why something cannot be done yet.
func (s *Service) needFormat3(what string) error {
	if s.log.Format() >= ledger.QuotaFormat {
		s.wantsFormat3 = true
		s.upgradeIfAgreed()
	}
	if max(s.ledger.Format(), s.upgradingTo) < ledger.QuotaFormat {
		return errNotUpgraded(what)
	}
	return nil
}

// checkFormat returns why the ledger cannot take a request yet, or nil. A gateway's session follows
// the upgrade in the log.
func (c *Session) checkFormat(request *durable.Manage) error {
	switch {
	case request.Queue.Where != "":
		return c.service.needFormat3("a condition on attributes")
	case request.NeedsVersion2() && !request.Operation.Reads() && !c.user.Gateway:
		return c.service.needFormat2("this call")
	}
	return nil
}

func errNotUpgraded(what string) error {
	return fmt.Errorf("%w: %s needs every member of the cluster to be upgraded and to have been reached; see cluster status", durable.ErrUnavailable, what)
}
