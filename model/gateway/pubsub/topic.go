package pubsub

import (
	"slices"

	"example.com/tandem/model/access"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/pubsub/api"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/wire"
)

// findTopic returns nil if there is none. A topic that a native client has declared, or has bound
// a subscription's queue to, exists with no settings.
func (g *Gateway) findTopic(name string) *topicRecord {
	if t := g.topics[name]; t != nil {
		return t
	}
	if _, declared := g.host.Catalog.Topic(nativeTopic(name)); declared || len(g.attached[name]) > 0 {
		return &topicRecord{Topic: api.Topic{Name: name}}
	}
	return nil
}

// topic returns a topic on which a grant has some right.
func (g *Gateway) topic(name string, grant access.Grant, may right) (*topicRecord, error) {
	if err := checkName(topics, name); err != nil {
		return nil, err
	}
	if err := may(grant, name); err != nil {
		return nil, err
	}
	t := g.findTopic(name)
	if t == nil {
		return nil, notFound(name)
	}
	return t, nil
}

// setTopic follows a change that is safe. A deleted topic is nil.
func (g *Gateway) setTopic(name string, t *topicRecord) {
	g.replaceReferences([]string{orZero(g.topics[name]).history}, []string{orZero(t).history})
	g.topics[name] = t
	if t == nil {
		delete(g.topics, name)
	}
}

func (j *job) createTopic(call *api.Call) error {
	t := &topicRecord{Topic: api.Topic{Name: call.Name}}
	if err := mayAdminister(j.caller.Grant, call.Name); err != nil {
		return err
	}
	if err := setAll(topicSettings, &t.Topic, &call.Topic); err != nil {
		return err
	}
	if j.findTopic(call.Name) != nil {
		return alreadyExists(call.Name)
	}
	return j.changeTopic(&topicRecord{}, t)
}

func (j *job) updateTopic(call *api.Call) error {
	old, err := j.topic(call.Name, j.caller.Grant, mayAdminister)
	if err != nil {
		return err
	}
	t := new(*old)
	if err := setMasked(topicSettings, call.Mask, &t.Topic, &call.Topic); err != nil {
		return err
	}
	return j.changeTopic(old, t)
}

func (j *job) changeTopic(old, t *topicRecord) error {
	if t.Schema != nil && t.Schema != old.Schema {
		if err := j.checkSchemaSettings(t.Schema); err != nil {
			return err
		}
	}
	t.history = ""
	if t.Retention != nil {
		t.history = j.keepHidden(old.history, t.Name, "", *t.Retention)
	}
	j.saveTopic(t)
	if old.Schema != nil {
		j.then(j.updateNativeSchemas)
	}
	j.answer.Topics = []api.Topic{t.Topic}
	return nil
}

// saveTopic adds the steps that write a topic's record, and declare the topic to other protocols.
func (j *job) saveTopic(t *topicRecord) {
	declared, _ := j.host.Catalog.Topic(nativeTopic(t.Name))
	declared.Name = nativeTopic(t.Name)
	if t.Schema != nil || isOurSchema(declared.Schema) { // One that a native client has set stays.
		declared.Schema = j.declareSchema(t)
	}
	j.manage(&durable.Manage{Operation: durable.CreateTopic, Topic: declared, Changes: []durable.Change{put(topicKey+t.Name, t, topicFields)}})
	j.do(func() { j.setTopic(t.Name, t) })
}

// adoptTopic gives a record to the topic of a queue that a native client made, so that the topic outlasts the queue.
func (g *Gateway) adoptTopic(name string) {
	g.start(ownPeer(), nil, func(j *job) error {
		return j.locked(func() error {
			if t := g.findTopic(name); t != nil && g.topics[name] == nil {
				j.saveTopic(t)
			}
			return nil
		})
	})
}

func (j *job) getTopic(call *api.Call) error {
	t, err := j.topic(call.Name, j.caller.Grant, maySee)
	if err == nil {
		j.answer.Topics = []api.Topic{t.Topic}
	}
	return err
}

func (j *job) listTopics(call *api.Call) error {
	names := slices.Concat(keysIn(call.Name, j.topics), keysIn(call.Name, j.attached))
	for _, native := range j.host.Catalog.TopicsAfter(call.Name) {
		if name := googleTopic(native); checkName(topics, name) == nil && projectOf(name) == call.Name {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return j.page(call, slices.Compact(names), func(name string) int {
		t, err := j.topic(name, j.caller.Grant, maySee)
		if err != nil {
			return 0
		}
		j.answer.Topics = append(j.answer.Topics, t.Topic)
		return len(wire.AppendFields(nil, t, topicFields))
	})
}

func (j *job) listTopicSubscriptions(call *api.Call) error {
	if _, err := j.topic(call.Name, j.caller.Grant, mayInspect); err != nil {
		return err
	}
	attached := j.attached[call.Name]
	return j.page(call, ordered.SortedKeys(attached), func(queue string) int {
		j.answer.Names = append(j.answer.Names, attached[queue].Name)
		return len(queue)
	})
}

func (j *job) listTopicSnapshots(call *api.Call) error {
	if _, err := j.topic(call.Name, j.caller.Grant, mayInspect); err != nil {
		return err
	}
	return j.page(call, j.snapshotsOf(call.Name), func(name string) int {
		j.answer.Names = append(j.answer.Names, name)
		return len(name)
	})
}

// deleteTopic cuts the subscriptions loose first, so that none is ever fed by a later topic of the same name.
func (j *job) deleteTopic(call *api.Call) error {
	t, err := j.topic(call.Name, j.caller.Grant, mayAdminister)
	if err != nil {
		return err
	}
	for _, queue := range ordered.SortedKeys(j.subscriptions) {
		if s := j.subscriptions[queue]; s.Topic == call.Name {
			j.do(func() { j.editSubscription(s, func(r *subscriptionRecord) { r.Topic = api.DeletedTopic }) })
		}
	}
	for _, name := range j.snapshotsOf(call.Name) {
		orphan := *j.snapshots[name]
		orphan.Topic, orphan.archive = api.DeletedTopic, archive{}
		j.saveSnapshot(&orphan)
	}
	forget := durable.Change{Key: topicKey + call.Name}
	j.do(func() {
		if _, declared := j.host.Catalog.Topic(nativeTopic(call.Name)); declared {
			j.manage(&durable.Manage{Operation: durable.DeleteTopic, Name: nativeTopic(call.Name), Changes: []durable.Change{forget}})
		} else {
			j.write(forget)
		}
	})
	j.do(func() { j.setTopic(call.Name, nil) })
	if t.Schema != nil {
		j.then(j.updateNativeSchemas)
	}
	return nil
}
