package broker

import (
	"fmt"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/flow"
	"example.com/tandem/model/message"
	"example.com/tandem/model/meter"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// Config is a broker's settings. Start from DefaultConfig.
type Config struct {
	Mode  message.Mode
	Terms wire.Terms
	// Grace is how long a new broker waits for an earlier one's clients. To
	// be of use it must exceed their longest pause between dials.
	Grace time.Duration
	// Access, if set, says who may do what, and makes the terms Secured.
	Access *access.Policy

	// NeverWait is the topics whose publishers no subscriber may hold back.
	NeverWait []topic.Filter
	// Measured is the filters whose messages the metrics count apart.
	Measured []topic.Filter

	// Clients bounds the sessions, connected or within their lease.
	Clients int
	// MembersPerFilter bounds the subscriptions that share one filter.
	MembersPerFilter int
	// UplinkBytes is the credit window of each publisher. One with many subscribers gets several.
	UplinkBytes int
	// Marks bounds the separate losses counted for each subscription.
	Marks int
	// RetainedValues and RetainedBytes bound the retained values and the wills together.
	RetainedValues, RetainedBytes int
}

// DefaultConfig returns the settings of a broker in routing mode.
func DefaultConfig() Config {
	return Config{
		Terms: wire.DefaultTerms(), Grace: 500 * time.Millisecond,
		Clients: 1 << 16, MembersPerFilter: topic.DefaultLimits().MembersPerFilter,
		UplinkBytes: 1 << 20, Marks: flow.DefaultMarks,
		RetainedValues: 1 << 16, RetainedBytes: 64 << 20,
	}
}

// Check returns an error that names the first unusable setting.
func (c Config) Check() error {
	if err := c.Terms.Check(); err != nil {
		return err
	}
	if err := c.Access.Check(c.Terms.Names()); err != nil {
		return err
	}
	if len(c.Measured) > meter.MaxFilters {
		return fmt.Errorf("%w: the metrics have %d filters, and the limit is %d", message.ErrInvalid, len(c.Measured), meter.MaxFilters)
	}
	for _, filter := range c.Measured {
		if err := c.Terms.Names().CheckFilter(filter); err != nil {
			return fmt.Errorf("the metrics' filters: %w", err)
		}
	}
	for _, filter := range c.NeverWait {
		if err := c.Terms.Names().CheckFilter(filter); err != nil {
			return fmt.Errorf("topics that never wait: %w", err)
		}
	}
	switch {
	case !c.Mode.Valid():
		return fmt.Errorf("%w: mode %v", message.ErrInvalid, c.Mode)
	case c.Grace < 0 || c.Grace > time.Hour:
		return fmt.Errorf("%w: the grace is %v; it must be from 0 to 1h", message.ErrInvalid, c.Grace)
	case c.Clients < 1:
		return fmt.Errorf("%w: the limit on clients must be positive", message.ErrInvalid)
	case c.MembersPerFilter < 1:
		return fmt.Errorf("%w: the limit on members per filter must be positive", message.ErrInvalid)
	case c.RetainedValues < 1 || c.RetainedBytes < 1:
		return fmt.Errorf("%w: the limits on retained values must be positive", message.ErrInvalid)
	case c.UplinkBytes < 1 || c.Marks < 1:
		return fmt.Errorf("%w: the uplink window and the limit on marks must be positive", message.ErrInvalid)
	}
	return nil
}
