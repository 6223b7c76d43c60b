package queue

import (
	"fmt"
	"slices"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/topic"
)

// This file has what the leader adds to commands and requests for gateways. Their consumers are
// in steady.go, and their view of the queues is in catalog.go.

// spillBytes is the memory in transient messages from which a gateway's are stored. The rest of
// the limit is left to native publishers, whose messages would be refused.
const spillBytes = maxTransientBytes / 2

// ExpectGateways has the ledger moved to the format that gateways need as soon as every member
// knows it. A cluster that waited for the first use might by then have a member down.
func (s *Service) ExpectGateways() { s.expectsGateways = true }

// direct adds the queues that the gateways route a message to.
func (s *Service) direct(p *durable.Publication) {
	if s.catalog.gateways == nil || p.Private || p.Purpose != durable.Send {
		return
	}
	if more := s.catalog.gateways.Route(p.Topic, &p.Record); len(more) > 0 {
		p.Queues = slices.Concat(p.Queues, more)
	}
}

// addExtras completes a command that is about to be proposed.
func (s *Service) addExtras(p *proposal, command *ledger.Command) {
	extras := &command.Extras
	if c := p.session; c != nil && c.user.Gateway && command.Kind != ledger.Settle && command.Kind != ledger.Locate {
		extras.FromGateway, extras.Writer = true, c.creator()
	}
	if command.Kind == ledger.Manage {
		extras.Traits, extras.Changes = command.Request.Traits, command.Request.Changes
	}
	if s.limitingWaiting > 0 {
		for q := range s.candidates(command.Offers) {
			if b := s.backlogs.Get(q.ID); b != nil && b.limitsWaiting && b.consumers.Len() > 0 {
				extras.Held = append(extras.Held, ledger.Held{Queue: q.ID, Amount: b.held, Room: b.consumersRoom()})
			}
		}
	}
	directed := slices.ContainsFunc(p.publications, func(p durable.Publication) bool { return len(p.Queues) > 0 })
	extras.Present = directed || extras.FromGateway || len(extras.Held) > 0 || command.Request.Queue.Where != ""
}

func (b *backlog) consumersRoom() (total int64) {
	for c := range b.listed(withRoom) {
		total += int64(c.capacity())
	}
	return total
}

// updateLimitsWaiting follows any change to the queue's settings, and its deletion.
func (b *backlog) updateLimitsWaiting() {
	config := &b.queue.Config
	if b.limitsWaiting {
		b.service.limitingWaiting--
	}
	b.limitsWaiting = !b.deleted && b.queue.Traits.LimitsWaiting && !config.DropOldest && config.MaxMessages+config.MaxBytes > 0
	if b.limitsWaiting {
		b.service.limitingWaiting++
	}
}

// nameFilter returns the filter whose rights are those to a queue that goes by its name.
func (s *Service) nameFilter(name string) topic.Filter {
	if s.names.CheckTopic(name) != nil {
		return topic.Filter{Dialect: topic.Prefix, Pattern: name}
	}
	return topic.Filter{Pattern: name}
}

// goesByName reports whether a queue of another protocol has no bindings from which its rights could follow.
func goesByName(config *durable.QueueConfig, traits durable.Traits) bool {
	return traits.Protocol.IsGateway() && len(config.Bindings) == 0 && !config.CatchAll
}

// shownConfig returns a queue's settings as native clients see them.
func shownConfig(config durable.QueueConfig) durable.QueueConfig {
	if durable.IsHidden(config.DeadLetter) {
		config.DeadLetter = config.Name + durable.DeadSuffix
	}
	return config
}

// keepHiddenSettings keeps a native client's declaration from changing what shownConfig hides.
func keepHiddenSettings(declared *durable.QueueConfig, existing *ledger.Queue) {
	if declared.DeadLetter == shownConfig(existing.Config).DeadLetter {
		declared.DeadLetter = existing.Config.DeadLetter
	}
}

func (c *Session) callGateway(request *durable.Manage) {
	c.unanswered++
	request.Body = slices.Clone(request.Body)
	if catalog := &c.service.catalog; catalog.gateways == nil {
		catalog.early = append(catalog.early, waitingRequest{c, request})
	} else {
		c.passToGateway(request)
	}
}

func (c *Session) passToGateway(request *durable.Manage) {
	c.service.catalog.gateways.Call(c.user, request.Name, request.Body, func(body []byte, err error) {
		if len(body) > durable.MaxBodyBytes {
			body, err = nil, fmt.Errorf("%w: the answer has %d bytes; the limit is %d", message.ErrLimit, len(body), durable.MaxBodyBytes)
		}
		c.answer(&durable.Managed{Call: request.Call, Body: body, Refusal: durable.Refuse(err)})
	})
}

// payloadCheck returns the submission's request if that is a gateway's well-formed CheckPayloads, or nil.
func (r *submission) payloadCheck() *durable.Manage {
	request, ok := r.frame.(*durable.Manage)
	if !ok || request.Operation != durable.CheckPayloads || !r.session.user.Gateway || durable.CheckSchema(&request.Schema) != nil {
		return nil
	}
	return request
}

// answerPayloadCheck follows the last of its verdicts.
func (c *Session) answerPayloadCheck(r *submission, request *durable.Manage) {
	answer := &durable.Managed{Call: request.Call}
	for _, v := range r.verdicts {
		if v.publication == nil {
			answer.Refusal = durable.Refuse(v.refusal("the schema could not be compiled", message.ErrInvalid))
		} else {
			answer.Misfits = append(answer.Misfits, v.refusal("the message could not be checked", fmt.Errorf("the message %w", durable.ErrSchema)))
		}
	}
	c.tell(answer)
}
