package inspection

import (
	"fmt"
	"slices"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/inspect"
	"example.com/tandem/model/message"
	"example.com/tandem/model/meter"
	"example.com/tandem/model/status"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/internal/reference"
)

// These end a run. Each has topics of its own, and knows the truth about them.

var measured = mqtt("fleet/#")

// checkFleet has more clients than a map can draw one by one, or than a scrape may probe.
func (r *run) checkFleet() {
	const size, turns = 70, 8
	names := []string{"sensor-%d", "meter%d", "%x0f3"}
	for i := range size {
		p := r.startClient(fmt.Sprintf(names[i%len(names)], i), root, "")
		r.subscribe(p, client.Call{Filters: []topic.Filter{mqtt(fmt.Sprint("fleet/", i))}})
		r.publish(p, fmt.Sprint("fleet/", i), make([]byte, 100))
	}
	r.Run(calm)
	asker := r.clients[len(r.clients)-1]

	var metrics *inspect.Metrics
	probes := func(m *inspect.Metrics) uint64 { return r.timed(m, "client_round_trip") }
	before := probes(r.askMetrics(access.Unrestricted(), 0))
	for turn := range 2 * turns {
		metrics = r.askMetrics(access.Unrestricted(), 0)
		r.require(turn < turns || probes(metrics)-before < size, guarantee.Bounded, "a scrape has probed %d of %d idle clients", probes(metrics)-before, size)
		before = probes(metrics)
	}
	counted := metrics.Filters[0]
	r.require(counted.Messages == size && counted.Bytes >= 100*size && counted.Bytes < 120*size && metrics.Totals.PublishedBytes >= counted.Bytes,
		Truthful, "%d messages of 100 bytes are counted as %+v", size, counted)
	r.require(len(r.askMetrics(access.Grant{Admin: access.Scope{Allow: []topic.Filter{mqtt("other")}}}, 0).Filters) == 0, Discreet, "a filter's counts are shown to anybody")

	got := decode[status.Map](r, r.call(asker, asking(wire.Question{About: wire.AboutMap, Filter: measured, Limit: inspect.MaxLimit})))
	isFleet := func(node status.Node) bool {
		return node.Peer == 0 && slices.Contains([]status.Text{"sensor-*", "meter*", "*"}, node.Name)
	}
	clients, topics := 0, 0
	for _, node := range got.Nodes {
		clients += node.Count * status.OneIf(isFleet(node))
	}
	for _, f := range got.Flows {
		topics += f.Topics * status.OneIf(isFleet(got.Nodes[f.To]))
	}
	r.require(clients == 2*size && topics == size && len(got.Nodes) < size, Truthful, "the map of %d clients is %+v", size, got)
}

// checkStored has a retained value and, if there is a disk, a queue with its senders and its consumer.
func (r *run) checkStored() {
	const kept, job = "stored/value", "stored/job"
	sender, plain, worker := r.startClient("sender", root, ""), r.startClient("plain", root, ""), r.startClient("worker", root, "")
	confirm := func(m message.Message) {
		result := &client.Result{Err: client.ErrWait}
		sender.client.Do(func() {
			sender.client.PublishConfirmed(&m, time.Second, durable.PublishOptions{}, func(got client.Result) { *result = got })
		})
		r.require(r.await(result).Err == nil, guarantee.Recovers, "a confirmed publish fails: %v", result.Err)
	}
	confirm(message.Message{Topic: kept, Payload: []byte("21.5"), Retain: true})
	for _, asker := range slices.DeleteFunc(slices.Clone(r.clients), func(p *peer) bool { return !p.responds() }) {
		page := decode[status.ValuePage](r, r.call(asker, asking(wire.Question{About: wire.AboutValues, Filter: mqtt("stored/+"), Limit: 1})))
		isShown := len(page.Values) == 1 && page.Values[0].Topic == kept && string(page.Values[0].Payload) == "21.5"
		r.require(isShown == reference.Permits(asker.grant.Subscribe, kept) && !page.More, Discreet, "%s is shown the values %+v", asker.name, page)
		leaves := r.listTree(asker, "sto", 1)
		r.require(len(leaves) == status.OneIf(reference.Sees(asker.grant, kept)) && (len(leaves) == 0 || leaves[0].Retained == 1), Discreet, "%s is shown the tree %+v", asker.name, leaves)
	}
	if r.NoDisk && !r.Cluster {
		return
	}

	config := durable.QueueConfig{Name: "work", Bindings: []durable.Binding{{Filter: mqtt(job)}}}
	r.call(worker, client.Call{Op: client.OpManage, Manage: &durable.Manage{Operation: durable.CreateQueue, Queue: config}})
	r.call(worker, client.Call{Op: client.OpConsume, Consume: client.ConsumeConfig{Queue: "work", Prefetch: 8}})
	confirm(message.Message{Topic: job})
	r.publish(plain, job, nil)
	r.Run(calm)
	got := decode[status.Map](r, r.call(worker, asking(wire.Question{About: wire.AboutMap, Filter: mqtt(job), Limit: inspect.MaxLimit})))
	var flows []string
	for _, f := range got.Flows {
		if from, to := got.Nodes[f.From], got.Nodes[f.To]; from.Role == status.Queue || to.Role == status.Queue {
			flows = append(flows, fmt.Sprint(from.Name, ">", to.Name))
		}
	}
	slices.Sort(flows)
	r.require(slices.Equal(flows, []string{"plain>work", "sender>work", "work>worker"}), Truthful, "the flows of a queue are %q", flows)

	metrics := r.askMetrics(access.Unrestricted(), 1)
	timed := r.timed(metrics, "queues_wait")
	r.require(len(metrics.Queues) == 1 && metrics.Queues[0].Messages == 2 && metrics.Totals.Confirmed == 2 && timed == 2, Truthful,
		"the metrics have %+v and %+v, with %d deliveries timed", metrics.Queues, *metrics.Totals, timed)
	r.require(r.askMetrics(access.Unrestricted(), 0).QueuesOmitted == 1, Truthful, "a queue beyond the limit is not counted")
}

// timed returns how many durations the named histogram has counted.
func (r *run) timed(metrics *inspect.Metrics, name string) (count uint64) {
	for _, inBucket := range find(r, metrics.Latencies, name, func(l meter.Latency) bool { return l.Name == name }).Buckets {
		count += inBucket
	}
	return count
}
