package queue

import (
	"crypto/sha256"
	"fmt"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
)

// keptVerdicts is how many verdicts are kept for resends, at least.
const keptVerdicts = 4 * durable.WindowMessages

// errResent takes the place of a resend's check. The ledger answers with the first try's
// receipt, and if it has forgotten that, this keeps it from storing an unchecked message.
var errResent = fmt.Errorf("%w: the message is a resend, and its receipt has been forgotten", durable.ErrUnavailable)

// verdict is the check of one message against one schema, or the compilation of a schema.
type verdict struct {
	machine.Verdict
	// schema is the ledger's own pointer, which a schema that is deleted and made again does
	// not keep. For a compilation it points into the request.
	schema *durable.Schema
	// publication is nil for a compilation. It is also nil while the verdict is kept for a
	// resend, and digest then stands for the payload.
	publication *durable.Publication
	digest      [2][sha256.Size]byte
}

func (v *verdict) known() bool { return v.Outcome != 0 && v.Outcome != machine.Deferred }

type resendKey struct {
	publisher message.PeerID
	sequence  uint64
}

// schemaOf returns a topic's schema, or nil.
func (s *Service) schemaOf(name string) *durable.Schema {
	declared, _ := s.ledger.Topic(name)
	if declared.Schema == "" {
		return nil
	}
	return s.ledger.Schema(declared.Schema)
}

// announceSchema tells a topic's publishers whether it has a schema.
func (s *Service) announceSchema(name string) { s.broker.SetChecked(name, s.schemaOf(name) != nil) }

// firstUnchecked returns the first verdict that a submission lacks, or nil if it can be carried
// out now. A verdict counts only while the topic has the schema that it was given under.
func (s *Service) firstUnchecked(r *submission) *verdict {
	if v := s.compilation(r); v != nil && !v.known() {
		return v
	}
	for i := range r.publications {
		if v := s.verdictOn(r, i); v != nil && !v.known() {
			return v
		}
	}
	return nil
}

// verdictOn returns the verdict, known or not, that one of a submission's messages needs. It
// returns nil for a message that has no schema, or whose fate does not depend on it.
func (s *Service) verdictOn(r *submission, i int) *verdict {
	p := &r.publications[i]
	schema := s.schemaOf(p.Topic)
	if request := r.payloadCheck(); request != nil {
		schema = &request.Schema
	} else if schema == nil || p.Private || p.Checked || r.session.checkTopic(p.Topic) != nil || r.isResend(p) || r.isExempt(p) {
		return nil
	}
	if r.verdicts == nil {
		r.verdicts = make([]*verdict, len(r.publications))
	}
	if r.verdicts[i] == nil {
		r.verdicts[i] = s.keptVerdict(r, p)
	}
	if v := r.verdicts[i]; v == nil || v.schema != schema {
		r.verdicts[i] = &verdict{schema: schema, publication: p}
	}
	return r.verdicts[i]
}

// compilation returns the verdict, known or not, that a well-formed request to create or check a schema
// needs. It returns nil for any other. A user with no right to the request costs the driver nothing.
func (s *Service) compilation(r *submission) *verdict {
	request, ok := r.frame.(*durable.Manage)
	compiles := ok && (request.Operation == durable.CreateSchema || r.payloadCheck() != nil && len(request.Payloads) == 0)
	if !compiles || r.session.complete(request) != nil {
		return nil
	}
	if s.permit(r.session, request) != nil {
		return &verdict{Verdict: machine.Verdict{Outcome: machine.Failed}}
	}
	if r.verdicts == nil {
		r.verdicts = []*verdict{{schema: &request.Schema}}
	}
	return r.verdicts[0]
}

func (s *Service) takeVerdict(v *verdict, given machine.Verdict) {
	v.Verdict = given
	switch given.Outcome {
	case machine.Deferred:
		s.Cover("queue.check-deferred")
	case machine.OverLimit:
		s.Cover("queue.check-over-limit")
	case machine.Failed:
		s.Cover("queue.check-failed")
	}
}

// refusal returns the error that a verdict calls for, or nil.
func (v *verdict) refusal(subject string, invalid error) error {
	switch v.Outcome {
	case machine.Valid:
		return nil
	case machine.Invalid:
		return fmt.Errorf("%w: %s", invalid, v.Cause)
	case machine.OverLimit:
		return fmt.Errorf("%w: %s: %s", message.ErrLimit, subject, v.Cause)
	default:
		return fmt.Errorf("%w: %s: %s", durable.ErrUnavailable, subject, v.Cause)
	}
}

// schemaRefusal returns why its topic's schema keeps out a message that lacks no verdict, or nil.
func (s *Service) schemaRefusal(r *submission, i int) error {
	p, v := &r.publications[i], s.verdictOn(r, i)
	switch {
	case v == nil && s.schemaOf(p.Topic) != nil && r.isResend(p):
		s.Cover("queue.resend-not-checked")
		return errResent
	case v == nil || v.Outcome == machine.Valid:
		return nil
	case v.Outcome == machine.Invalid:
		s.counts.schemaViolations++
	default:
		s.counts.schemaUnchecked++
	}
	return v.refusal(
		fmt.Sprintf("the message on %q could not be checked against the schema %q", p.Topic, v.schema.Name),
		fmt.Errorf("the message on %q %w %q", p.Topic, durable.ErrSchema, v.schema.Name))
}

// manageCompiled is manage, but refuses a schema that did not compile.
func (c *Session) manageCompiled(r *submission, request *durable.Manage) {
	if r.payloadCheck() != nil {
		c.answerPayloadCheck(r, request)
		return
	}
	s := c.service
	v := s.compilation(r)
	if v == nil || v.Outcome == machine.Valid {
		c.manage(request)
		return
	}
	c.showRequest(request)
	err := s.permit(c, request)
	if err == nil {
		named := fmt.Sprintf("%s schema %q", request.Schema.Type, request.Name)
		err = v.refusal("the "+named+" could not be compiled", fmt.Errorf("%w %s", message.ErrInvalid, named))
	}
	c.refuse(request, err)
}

// isResend reports whether an earlier session has put the message, or a later one, in the log.
func (r *submission) isResend(p *durable.Publication) bool {
	_, confirmed := r.frame.(*durable.Publish)
	return confirmed && p.Sequence <= r.session.lastLogged()
}

// lastLogged returns the highest sequence number that the session's publisher had in the log
// when the session first needed to know.
func (c *Session) lastLogged() uint64 {
	if c.logged != nil {
		return *c.logged
	}
	s := c.service
	last := s.ledger.LastSequence(c.publisherName())
	for i := s.applied; i < s.proposals.Len(); i++ {
		p := *s.proposals.At(i)
		_, transaction := p.then.(*commitment)
		if !transaction && len(p.publications) > 0 && p.session != nil && p.session.user.ID == c.user.ID && p.session.user.Name == c.user.Name {
			last = max(last, p.publications[len(p.publications)-1].Sequence)
		}
	}
	c.logged = &last
	return last
}

// keepVerdicts keeps those of a Publish that will be resent, whether or not they are known yet.
func (s *Service) keepVerdicts(r *submission) {
	if _, confirmed := r.frame.(*durable.Publish); !confirmed {
		return
	}
	for i, v := range r.verdicts {
		if p := &r.publications[i]; v != nil {
			v.publication, v.digest = nil, digestOf(p)
			s.checks.kept.Put(resendKey{r.session.user.ID, p.Sequence}, v)
		}
	}
}

// keptVerdict returns the verdict on a message's first try, or nil.
func (s *Service) keptVerdict(r *submission, p *durable.Publication) *verdict {
	if _, confirmed := r.frame.(*durable.Publish); !confirmed {
		return nil
	}
	key := resendKey{r.session.user.ID, p.Sequence}
	v := s.checks.kept.Get(key)
	if v == nil || v.digest != digestOf(p) {
		return nil
	}
	s.Cover("queue.verdict-kept")
	s.checks.kept.Put(key, nil) // The verdict would otherwise keep the payload in memory.
	v.publication = p
	return v
}

func digestOf(p *durable.Publication) [2][sha256.Size]byte {
	return [...][sha256.Size]byte{sha256.Sum256(p.Record.Headers), sha256.Sum256(p.Record.Payload)}
}

func payloadOf(p *durable.Publication) machine.Payload {
	var m message.Message
	p.Record.Fill(&m)
	return machine.Payload{Data: m.Payload, ContentType: m.ContentType}
}
