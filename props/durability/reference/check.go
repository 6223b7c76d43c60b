package reference

import (
	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/queue/ledger"
)

// checks is what a term has asked of its driver's schema checks, and been told.
type checks struct {
	// asked has the requests in progress, by whether they are brief.
	asked map[bool]*askedCheck
	// unchecked has, by label, the refusal that is due if a message's last check gave no
	// answer. compiled is the same for the schemas of requests.
	unchecked map[string]error
	compiled  map[*durable.Schema]error
	// done has the schema of each message's last check, since a topic was last deleted.
	done map[string]*durable.Schema
	// offered has each publisher's highest sequence number in this term.
	offered map[string]uint64
}

type askedCheck struct {
	schema *durable.Schema
	labels []string
}

func newChecks() checks {
	return checks{
		asked: map[bool]*askedCheck{}, unchecked: map[string]error{}, compiled: map[*durable.Schema]error{},
		done: map[string]*durable.Schema{}, offered: map[string]uint64{},
	}
}

func labelOf(publication *durable.Publication) string {
	var m message.Message
	publication.Record.Fill(&m)
	return m.Attributes[Label]
}

// Held implements queue.Witness.
func (w *Witness) Held(publication *durable.Publication) {
	w.referee.HeldIn[labelOf(publication)] = w.leading().period
}

// CheckAsked implements queue.Witness.
func (w *Witness) CheckAsked(brief bool, schema *durable.Schema, publications []*durable.Publication) {
	t, asked := w.leading(), &askedCheck{schema: schema}
	if t.checks.asked[brief] != nil {
		t.failf(CheckedOnce, "a check is asked for while one of its kind is in progress")
	}
	for _, publication := range publications {
		label := labelOf(publication)
		if t.checks.done[label] == schema {
			t.failf(CheckedOnce, "message %s is checked against the schema %q again", label, schema.Name)
		}
		asked.labels = append(asked.labels, label)
	}
	t.checks.asked[brief] = asked
}

// CheckDone implements queue.Witness.
func (w *Witness) CheckDone(brief bool, result *machine.CheckResult) {
	c := &w.leading().checks
	asked := c.asked[brief]
	delete(c.asked, brief)
	for i, verdict := range result.Verdicts {
		due := map[machine.Outcome]error{machine.OverLimit: message.ErrLimit, machine.Failed: durable.ErrUnavailable}[verdict.Outcome]
		switch {
		case verdict.Outcome == machine.Deferred:
		case len(asked.labels) == 0:
			c.compiled[asked.schema] = due
		default:
			c.unchecked[asked.labels[i]], c.done[asked.labels[i]] = due, asked.schema
		}
	}
}

// applied lets every message be checked again once a topic may have had another schema.
func (c *checks) applied(command *ledger.Command) {
	if command.Kind == ledger.Manage && command.Request.Operation == durable.DeleteTopic {
		clear(c.done)
	}
}

// noteOffer reports whether a message, or a later one of its publisher's, has been in the log before.
func (t *term) noteOffer(c *session, publication *durable.Publication) (resent bool) {
	if c == nil || t.next.commit != nil {
		return false
	}
	name := ledger.PublisherName(c.ID, c.Name)
	last := t.checks.offered[name]
	if known := t.store.publishers[name]; known != nil {
		last = max(last, known.last)
	}
	t.checks.offered[name] = max(last, publication.Sequence)
	return publication.Sequence <= last
}
