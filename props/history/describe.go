package history

import "fmt"

// String describes the call as it stands: being made, or returned.
func (c *Call) String() string {
	text := string(c.Op)
	if c.Topic != "" {
		text += fmt.Sprintf(" %q", c.Topic)
	}
	for _, filter := range c.Filters {
		text += fmt.Sprintf(" %q", filter)
	}
	switch {
	case c.Outcome == Pending:
		return "calls " + text
	case c.Unconfirmed > 0:
		return fmt.Sprintf("%s fails with %d unconfirmed", text, c.Unconfirmed)
	case c.Outcome == TimedOut:
		return text + " times out"
	case c.Outcome == Refused:
		return text + " fails: " + c.Error
	}
	text += " returns"
	for _, found := range c.Found {
		text += fmt.Sprintf(" %s:%q", found.Publisher, found.Topic)
	}
	return text
}

// String describes the call as it stands.
func (p *Publish) String() string {
	switch p.Outcome {
	case Pending:
		return fmt.Sprintf("waits to publish on %q", p.Topic)
	case OK:
		return fmt.Sprintf("publishes message %d on %q", p.Sequence, p.Topic)
	case TimedOut:
		return fmt.Sprintf("Publish on %q times out", p.Topic)
	default:
		return fmt.Sprintf("Publish on %q fails", p.Topic)
	}
}

// String describes the message or the event.
func (s *Seen) String() string {
	if s.IsMessage() {
		return fmt.Sprintf("message %d of %s on %q", s.ID.Sequence, s.ID.Publisher, s.Topic)
	}
	return s.Event.String()
}
