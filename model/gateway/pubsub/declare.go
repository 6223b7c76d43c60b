package pubsub

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/edge"
	"example.com/tandem/model/gateway/pubsub/api"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// declare is a gateway.Service, which takes an api.Declaration. It checks all of that before it changes anything.
func (g *Gateway) declare(caller edge.Peer, request []byte, answer func([]byte, error)) {
	var d declaring
	if err := json.Unmarshal(request, &d.Declaration); err != nil {
		answer(nil, fmt.Errorf("%w: the declaration cannot be read: %s", message.ErrInvalid, err.Error()))
		return
	}
	done := func(result *api.Answer) {
		if result.Error.Code != api.OK {
			answer(nil, fmt.Errorf("%q: %w: %s", d.subject, nativeError(result.Error.Code), result.Error.Text))
			return
		}
		answer(json.Marshal(d.changes))
	}
	g.start(caller, done, func(j *job) error {
		d.job, d.changes, d.listed = j, []api.Change{}, map[string]bool{}
		return j.locked(d.plan)
	})
}

func nativeError(code api.Code) error {
	for _, known := range codes {
		if known.code == code {
			return known.err
		}
	}
	return durable.ErrUnavailable
}

// declaring is a declaration in progress. Its subject is the resource that an error would be about.
type declaring struct {
	api.Declaration
	*job
	subject string
	listed  map[string]bool
	changes []api.Change
}

func (d *declaring) plan() error {
	for i := range d.Topics {
		if err := d.planTopic(&d.Topics[i]); err != nil {
			return err
		}
	}
	for i := range d.Subscriptions {
		if err := d.planSubscription(&d.Subscriptions[i]); err != nil {
			return err
		}
	}
	return nil
}

func (d *declaring) list(collection, name string) error {
	d.subject = name
	if d.listed[name] {
		return invalid("It is listed twice.")
	}
	d.listed[name] = true
	return checkName(collection, name)
}

func (d *declaring) planTopic(asked *api.Topic) error {
	call := &api.Call{Name: asked.Name, Topic: *asked}
	if err := d.list(topics, asked.Name); err != nil {
		return err
	}
	if err := cmp.Or(mayAdminister(d.caller.Grant, asked.Name), setAll(topicSettings, new(api.Topic), asked)); err != nil {
		return err
	}
	if asked.Schema != nil {
		if err := d.checkSchemaSettings(asked.Schema); err != nil {
			return err
		}
	}
	existing := d.findTopic(asked.Name)
	if existing == nil {
		d.add("create", call, d.createTopic)
		return nil
	}
	call.Topic.Regions = existing.Regions
	call.Mask = differences(topicSettings, api.TopicFields, existing.Topic, &call.Topic)
	d.add("update", call, d.updateTopic)
	return nil
}

func (d *declaring) planSubscription(asked *api.Subscription) error {
	call := &api.Call{Name: asked.Name, Subscription: *asked}
	if err := cmp.Or(d.list(subscriptions, asked.Name), setAll(subscriptionSettings, new(api.Subscription), asked), d.needTopic(asked.Topic, mayAdminister)); err != nil {
		return err
	}
	if asked.DeadLetter != nil {
		if err := d.needTopic(asked.DeadLetter.Topic, mayPublish); err != nil {
			return err
		}
	}
	existing := d.subscriptions[nativeName(asked.Name)]
	if existing == nil {
		d.add("create", call, d.createSubscription)
		return nil
	}
	if existing.Topic != asked.Topic || existing.Filter != asked.Filter || existing.Ordering != asked.Ordering {
		return invalid("A subscription's topic, filter and ordering cannot be changed; delete it first.")
	}
	call.Mask = differences(subscriptionSettings, api.SubscriptionFields, existing.Subscription, asked)
	d.add("update", call, d.updateSubscription)
	return nil
}

// needTopic accepts one that the declaration is about to create.
func (d *declaring) needTopic(name string, may right) error {
	_, err := d.topic(name, d.caller.Grant, may)
	if refusal(err).Code == api.NotFound && d.listed[name] {
		return nil
	}
	return err
}

func (d *declaring) add(action string, call *api.Call, run func(*api.Call) error) {
	if action == "update" && len(call.Mask) == 0 {
		action = "unchanged"
	}
	d.changes = append(d.changes, api.Change{Name: call.Name, Action: action, Fields: call.Mask})
	if action != "unchanged" && !d.DryRun {
		d.then(func() error {
			d.subject = call.Name
			return run(call)
		})
	}
}

// differences returns the fields that a request would change. Its settings have been checked.
func differences[R any](fields []field[R], code func(*wire.Codec, *R), resource R, asked *R) (mask []string) {
	for _, f := range fields {
		before := wire.AppendFields(nil, &resource, code)
		if !strings.Contains(f.path, ".") && f.set(&resource, asked) == nil && !slices.Equal(before, wire.AppendFields(nil, &resource, code)) {
			mask = append(mask, f.path)
		}
	}
	return mask
}
