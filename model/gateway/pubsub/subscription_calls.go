package pubsub

import (
	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/pubsub/api"
	"example.com/tandem/model/wire"
)

func (j *job) createSubscription(call *api.Call) error {
	asked := &call.Subscription
	r := &subscriptionRecord{Subscription: api.Subscription{Name: call.Name, Topic: asked.Topic}, origin: asked.Topic}
	if err := setAll(subscriptionSettings, &r.Subscription, asked); err != nil {
		return err
	}
	if ttl := orZero(r.Expiration.TTL); ttl > 0 && orZero(asked.Retention) > ttl {
		return invalid("The message_retention_duration of %v is longer than the expiration_policy's ttl of %v.", *asked.Retention, ttl)
	}
	if _, err := j.topic(asked.Topic, j.caller.Grant, mayAdminister); err != nil {
		return err
	}
	if j.host.Catalog.Queue(nativeName(call.Name)) != nil {
		return alreadyExists(call.Name)
	}
	return j.changeSubscription(nil, r)
}

func (j *job) updateSubscription(call *api.Call) error {
	s, err := j.subscription(call.Name, j.caller.Grant, mayAdminister)
	if err != nil {
		return err
	}
	r := new(s.subscriptionRecord)
	if err := setMasked(subscriptionSettings, call.Mask, &r.Subscription, &call.Subscription); err != nil {
		return err
	}
	return j.changeSubscription(s, r)
}

func (j *job) modifyPushConfig(call *api.Call) error {
	call.Mask = []string{"push_config"}
	return j.updateSubscription(call)
}

// changeSubscription checks the settings that depend on each other or on the caller, and saves
// them. There is no subscription yet if s is nil.
func (j *job) changeSubscription(s *subscription, r *subscriptionRecord) error {
	var old subscriptionRecord
	if s != nil {
		old = s.subscriptionRecord
	}
	if r.ExactlyOnce && r.Push.Endpoint != "" {
		return invalid("A push subscription cannot have exactly-once delivery.")
	}
	// Both a push endpoint and a dead-letter topic take messages elsewhere, so both need the right to read them.
	if r.Push.Endpoint != "" && r.Push.Endpoint != old.Push.Endpoint {
		if err := mayRead(j.caller.Grant, r.origin); err != nil {
			return err
		}
		r.pushedFor = j.caller.User
	}
	if r.DeadLetter != nil && r.DeadLetter != old.DeadLetter {
		if err := mayRead(j.caller.Grant, r.origin); err != nil {
			return err
		}
		if _, err := j.topic(r.DeadLetter.Topic, j.caller.Grant, mayPublish); err != nil {
			return err
		}
		r.deadQueue, r.deadTopic, r.forwardedFor = j.keepHidden(r.deadQueue, "", "", durable.Forever), r.DeadLetter.Topic, j.caller.User
	}
	j.saveSubscription(s, r)
	j.then(func() error { return j.getSubscription(&api.Call{Name: r.Name}) })
	return nil
}

// saveSubscription adds the steps that store a subscription. The gateway hears of the change
// as of anybody's, before the next step.
func (j *job) saveSubscription(s *subscription, r *subscriptionRecord) {
	history := r.history
	r.history = ""
	if r.RetainAcked && r.receives() && (s == nil || !s.queue.Config.KeepAcked) {
		r.history = j.keepHidden(history, r.Topic, r.Filter, *r.Retention)
	}
	j.do(func() {
		switch {
		case s == nil:
			j.manage(queueFor(r, nil))
		case !s.ended:
			j.manage(queueFor(r, s.queue))
		}
	})
}

// editSubscription is saveSubscription for a change of the gateway's own.
func (j *job) editSubscription(s *subscription, edit func(*subscriptionRecord)) {
	if !s.ended {
		r := new(s.subscriptionRecord)
		edit(r)
		j.saveSubscription(s, r)
	}
}

func (j *job) getSubscription(call *api.Call) error {
	s, err := j.subscription(call.Name, j.caller.Grant, mayInspect)
	if err == nil {
		j.answer.Subscriptions = []api.Subscription{s.shownTo(j.caller.Grant)}
	}
	return err
}

func (j *job) listSubscriptions(call *api.Call) error {
	return j.page(call, keysIn(call.Name, j.subscriptions), func(queue string) int {
		s := j.subscriptions[queue]
		if s.check(j.caller.Grant, mayInspect) != nil {
			return 0
		}
		j.answer.Subscriptions = append(j.answer.Subscriptions, s.shownTo(j.caller.Grant))
		return len(wire.AppendFields(nil, &s.Subscription, api.SubscriptionFields))
	})
}

func (j *job) detachSubscription(call *api.Call) error {
	s, err := j.subscription(call.Name, j.caller.Grant, mayAdminister)
	if err != nil {
		return err
	}
	j.editSubscription(s, func(r *subscriptionRecord) { r.Detached, r.replay = true, archive{} })
	j.manage(&durable.Manage{Operation: durable.PurgeQueue, Name: nativeName(s.Name)})
	return nil
}

func (j *job) deleteSubscription(call *api.Call) error {
	_, err := j.subscription(call.Name, j.caller.Grant, mayAdminister)
	if err == nil {
		j.manage(&durable.Manage{Operation: durable.DeleteQueue, Name: nativeName(call.Name)})
	}
	return err
}
