package console

import (
	"context"
	"encoding/json"
	"time"

	"example.com/tandem/impl/client"
	"example.com/tandem/impl/internal/embedded"
	"example.com/tandem/model/access"
	"example.com/tandem/model/wire"
)

// The lengths of lists for which a request gives no limit.
const (
	usualRows   = 200
	usualQueues = 10
	usualValues = 50
)

// askTimeout is long enough for two surveys, and short enough to tell soon of a leader that has gone.
const askTimeout = 10 * time.Second

// showSession tells the page what to offer. It does not need a broker that serves.
func showSession(r *request) (any, error) {
	grant := r.caller.Grant
	return struct {
		User      string `json:"user"`
		Open      bool   `json:"open"`
		Publish   bool   `json:"may_publish"`
		Subscribe bool   `json:"may_subscribe"`
		Admin     bool   `json:"may_administer"`
		AdminAll  bool   `json:"may_administer_all"`
		Queues    bool   `json:"has_queues"`
		Cluster   bool   `json:"has_cluster"`
	}{
		r.caller.User, r.caller.Open, !grant.Publish.IsEmpty(), !grant.Subscribe.IsEmpty(), !grant.Admin.IsEmpty(), grant.CheckAdmin(access.Everything) == nil,
		r.console.broker.HasQueues(), r.console.broker.InCluster(),
	}, nil
}

func showSummary(r *request) (any, error) {
	return r.ask(wire.Question{About: wire.AboutSummary}, usualQueues)
}

func showClients(r *request) (any, error) {
	return r.ask(wire.Question{About: wire.AboutClients, From: r.query.Get("search")}, usualRows)
}

func showTopics(r *request) (any, error) {
	return r.ask(wire.Question{About: wire.AboutTree, Filter: client.Filter{Pattern: r.text("prefix")}, From: r.from()}, usualRows)
}

func showMap(r *request) (any, error) { return r.askAboutFilter(wire.AboutMap, usualRows) }

func showRetained(r *request) (any, error) { return r.askAboutFilter(wire.AboutValues, usualValues) }

func showWhy(r *request) (any, error) { return r.askAboutFilter(wire.AboutFilter, usualRows) }

// from returns the least name that may be in the page that a request asks for.
func (r *request) from() string {
	if !r.query.Has("after") {
		return ""
	}
	return r.text("after") + "\x00"
}

func (r *request) askAboutFilter(subject wire.Subject, usualLimit int) (any, error) {
	filter, err := r.filter()
	if err != nil {
		return nil, err
	}
	return r.ask(wire.Question{About: subject, Filter: filter, From: r.from()}, usualLimit)
}

// ask passes on the broker's answer as it is.
func (r *request) ask(question wire.Question, usualLimit int) (_ any, err error) {
	question.Limit, err = r.limit(usualLimit)
	if err != nil {
		return nil, err
	}
	if _, err := r.connect(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(r.ctx, askTimeout)
	defer cancel()
	answer, err := r.session.link.Ask(ctx, question)
	return json.RawMessage(answer), err
}

// showCluster needs no session, since the members matter most when there is no leader to serve one.
func showCluster(r *request) (any, error) {
	link, options := r.console.broker.Link(r.caller)
	ctx, cancel := context.WithTimeout(embedded.With(r.ctx, link), connectTimeout)
	defer cancel()
	return client.ClusterStatus(ctx, link.Address, options...)
}
