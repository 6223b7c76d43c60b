package upstream

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"example.com/tandem/model/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/status"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/history"
	"example.com/tandem/props/internal/raw"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
)

func (r *run) play(s step) expectation {
	sink, prefix, filter := suite.At(r.sinks, s.Who), suite.At(prefixes, s.What), int(s.What%uint(len(filters)))
	switch s.Do {
	case subscribe:
		return r.subscribe(sink, prefix)
	case cancel:
		// Most prefixes are not the sink's, so its own come first.
		if own := slices.DeleteFunc(slices.Clone(prefixes), func(p string) bool { return !sink.prefixes[p] }); len(own) > 0 && s.What%4 != 0 {
			prefix = suite.At(own, s.What)
		}
		sink.send(prefix, false)
	case reconnect:
		return r.reconnect(suite.At(r.dialled, s.Who))
	case hangUp:
		r.hangUp(suite.At(r.dialled, s.Who))
	case churn:
		return r.churn(sink, suite.At(r.publishers, s.What))
	case toggleTopic:
		return r.toggleSubscription(filter)
	case toggleQueue:
		return r.toggleQueue(filter)
	case lapse:
		// Messages are kept for a client whose lease has ended, so its filters must go on counting.
		resume := r.native.Pause()
		r.Run(2 * r.Config.Server.Live.Terms.Lease)
		resume()
		r.Run(history.Bound(r.Config.Server.Live.Terms))
	case visit:
		r.visit(suite.At(users[1:], s.Who))
	case deploy.Reload:
		return r.reload(s.Rules)
	default:
		return r.outage(s)
	}
	return expectation{}
}

func (k *socket) send(prefix string, wanted bool) {
	verb := "\x00"
	if wanted {
		verb = "\x01"
	}
	if k.connected {
		k.prefixes[prefix] = wanted
		k.Send(raw.Encode(0, []byte(verb+prefix)))
	}
}

func (r *run) subscribe(sink *socket, prefix string) expectation {
	if !sink.connected {
		return expectation{}
	}
	defer r.serveCaches()()
	sink.send(prefix, true)
	r.Run(promptly)
	if !r.touches(sink.login.User, prefix) {
		return expectation{}
	}
	var got []message.Message
	for _, frames := range sink.Received[sink.seen:] {
		got = append(got, message.Message{Topic: string(frames[0]), Payload: frames[1]})
	}
	r.checkLastValues(sink.Process.Name(), sink.login.User, topic.Filter{Dialect: topic.Prefix, Pattern: prefix}, got)
	return expectation{subscriptions: []string{prefix}}
}

func (r *run) hangUp(k *socket) {
	r.Begin(deploy.Fault{Do: deploy.Reset, Node: k.Node})
	k.connected, k.prefixes = false, nil
	r.Run(promptly)
}

func (r *run) reconnect(k *socket) expectation {
	r.hangUp(k)
	crowded := r.isValid(k.login) && !r.hasRoom(k.login.User)
	k.connected, k.prefixes = r.isValid(k.login), map[string]bool{}
	k.Connect(k.broker.Address(k.port))
	if crowded {
		return r.awaitRoom(k)
	}
	return expectation{}
}

// awaitRoom checks that a socket over its user's limit is of no effect until another has gone.
func (r *run) awaitRoom(k *socket) expectation {
	r.Run(promptly)
	if k.port == machine.XPub {
		k.send("", true)
	}
	other := r.dialled[slices.IndexFunc(r.dialled, func(o *socket) bool { return o != k && o.connected && o.login.User == k.login.User })]
	r.Run(roomTime)
	if k.Conn == 0 || r.hasSession(k) {
		r.trial.Failf(LoggedIn, k.Process.Name(), "it is over its user's limit, and has not been left to wait")
	}
	r.hangUp(other)
	r.Run(roomTime)
	return expectation{repeats: true}
}

// hasSession reports whether the leader lists a socket.
func (r *run) hasSession(k *socket) bool {
	var found status.Status
	result := r.await(r.native, func(done func(client.Result)) {
		r.native.Call(client.Call{Op: client.OpAsk, Question: wire.Question{About: wire.AboutStatus, Limit: 100}}, done)
	})
	if err := cmp.Or(result.Err, json.Unmarshal([]byte(result.JSON), &found)); err != nil {
		r.trial.Failf(guarantee.Recovers, "native", "the status did not come: %v", err)
	}
	return slices.ContainsFunc(found.Peers, func(p status.Peer) bool { return p.Address == k.Local })
}

// churn has a sink change its mind again and again, while a publisher reads nothing.
func (r *run) churn(sink, frozen *socket) expectation {
	const changes = 400
	resume := frozen.Process.Pause()
	for range changes {
		sink.send(prefixes[r.Rand().IntN(len(prefixes))], r.Rand().IntN(2) == 0)
	}
	r.Run(promptly)
	resume()
	return expectation{repeats: true, unsteady: func(holder *socket) bool { return holder == sink }}
}

func (r *run) toggleSubscription(which int) expectation {
	if id, has := r.subscriptions[which]; has {
		delete(r.subscriptions, which)
		r.mustCall(client.Call{Op: client.OpUnsubscribe, Subscription: id})
		return expectation{}
	}
	defer r.serveCaches()()
	var got []message.Message
	result := r.await(r.native, func(done func(client.Result)) {
		r.subscriptions[which] = r.native.Subscribe(client.Call{Filters: []topic.Filter{filters[which].Filter}}, done, func(d *client.Delivery) {
			if d.Event.Kind == 0 {
				got = append(got, d.Message)
			}
		})
	})
	if result.Err != nil {
		r.trial.Failf(guarantee.Recovers, "native", "it could not subscribe: %v", result.Err)
	}
	r.Run(promptly)
	r.checkLastValues("native", root, filters[which].Filter, got)
	r.checkSenders(got)
	return expectation{subscriptions: []string{filters[which].prefix}}
}

func (r *run) toggleQueue(which int) expectation {
	name := fmt.Sprint("queue", which)
	r.queues[which] = !r.queues[which]
	if !r.queues[which] {
		r.mustCall(client.Call{Op: client.OpManage, Manage: &durable.Manage{Operation: durable.DeleteQueue, Name: name}})
		return expectation{}
	}
	config := durable.QueueConfig{Name: name, Bindings: []durable.Binding{{Filter: filters[which].Filter}}}
	r.mustCall(client.Call{Op: client.OpManage, Manage: &durable.Manage{Operation: durable.CreateQueue, Queue: config}})
	return expectation{subscriptions: []string{filters[which].prefix}}
}

// visit has a native client of a user come and go, since it shares the limit with that user's sockets.
func (r *run) visit(user string) {
	r.visitors++
	c := r.NewClient(r.Config.Client)
	c.Program.Identity, c.Program.Credential = user, 1
	c.Start(r.AddNode(fmt.Sprint("visitor", r.visitors)))
	if err := r.call(c, client.Call{Op: client.OpConnect}); r.hasRoom(user) != (err == nil) || err != nil && !errors.Is(err, message.ErrLimit) {
		r.trial.Failf(LoggedIn, c.Name(), "it connected with the result %v, and that %s has room is %t", err, user, r.hasRoom(user))
	}
	_ = r.call(c, client.Call{Op: client.OpClose}) // It has published nothing.
}

func (r *run) reload(next rules) expectation {
	if r.rules == nil {
		return expectation{}
	}
	var realms []string
	for _, k := range r.dialled {
		realms = append(realms, r.realmOf(k.login.User))
	}
	r.rules = &next
	r.Begin(deploy.Fault{Do: deploy.Reload, Rules: r.policy()})
	for i, k := range r.dialled {
		blinded := k.port == machine.XPub && r.realmOf(k.login.User) == nowhere && realms[i] != nowhere
		if blinded || !r.isValid(k.login) {
			k.connected, k.prefixes = false, nil
		}
	}
	return expectation{repeats: true}
}

// outage strikes a broker. Every subscription may be repeated afterwards.
func (r *run) outage(s step) expectation {
	victim, stopped := r.Brokers[0], slices.Contains(stops, s.Do)
	if r.plan.Cluster {
		victim = suite.At(r.Brokers, uint(r.leader().Index)+s.Who)
	}
	lasts, terms := s.For.Duration(), r.Config.Server.Live.Terms
	fault := deploy.Fault{Do: s.Do, Node: &victim.Node, Delay: lasts, Peer: &suite.At(r.Brokers, uint(victim.Index)+1).Node}
	r.Inject(fault, lasts+promptly)
	r.Run(lasts + history.Bound(terms))
	for _, k := range r.dialled {
		if k.broker == victim && stopped {
			r.hangUp(k)
		}
	}
	if stopped {
		// The reset tells the tap of a member that lost power. One that is running dials again.
		r.Begin(deploy.Fault{Do: deploy.Reset, Node: r.publishers[dialledPublishers].Node, Peer: &victim.Node})
		r.Run(terms.Heartbeat)
	}
	// A member that is cut off takes its sockets with it for a time. One that stops costs the others nothing.
	return expectation{repeats: true, unsteady: func(holder *socket) bool { return !stopped || holder != nil && holder.broker == victim }}
}

func (r *run) leader() *deploy.Broker {
	if r.Leader() == nil {
		r.trial.Failf(guarantee.Recovers, "", "the cluster has no leader, and there is no fault")
	}
	return r.Leader()
}
