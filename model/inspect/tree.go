package inspect

import (
	"iter"
	"slices"
	"strings"

	"example.com/tandem/model/message"
	"example.com/tandem/model/status"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// valuePageBytes is shared among the payloads in a page of retained values.
const valuePageBytes = 256 << 10

// level gathers one level of the tree from names that come in byte order.
type level struct {
	question
	limit    int
	branches []status.Branch
}

// branchOf returns the branch that a topic belongs to, or nil if the asker may not see the topic or
// the branch is before the page. It reports false once the page is full and one more is known.
func (l *level) branchOf(name string) (branch *status.Branch, more bool) {
	if !l.grant.Sees(name) {
		return nil, true
	}
	path, isFolder := name, false
	if slash := strings.IndexByte(name[len(l.Filter.Pattern):], '/'); slash >= 0 {
		path, isFolder = name[:len(l.Filter.Pattern)+slash+1], true
	}
	if path < l.From {
		return nil, true
	}
	if last := len(l.branches) - 1; last < 0 || string(l.branches[last].Name) != path {
		if len(l.branches) > l.limit {
			return nil, false
		}
		l.branches = append(l.branches, status.Branch{Name: status.Text(path)})
	}
	branch = &l.branches[len(l.branches)-1]
	branch.Below += status.OneIf(isFolder)
	return branch, true
}

// values visits the retained values that filter matches and that have not expired.
func (s *Service) values(filter topic.Filter) iter.Seq[*wire.Value] {
	return func(yield func(*wire.Value) bool) {
		for _, value := range s.broker.Values(filter) {
			if (value.Ends == 0 || value.Ends > s.Wall()) && !yield(value) {
				return
			}
		}
	}
}

// tree lists the topics that have a publisher or a retained value.
func (s *Service) tree(q question, limit int) status.Tree {
	live, kept := level{question: q, limit: limit}, level{question: q, limit: limit}
	for name, routes := range s.topics(q.Filter) {
		branch, more := live.branchOf(name)
		if !more {
			break
		}
		if branch != nil && branch.Below == 0 {
			row := s.describeTopic(routes)
			branch.Publishers, branch.Subscriptions = row.Publishers, row.Subscriptions
		}
	}
	for value := range s.values(q.Filter) {
		branch, more := kept.branchOf(value.Topic)
		if !more {
			break
		}
		if branch == nil {
			continue
		}
		branch.Retained++
		if branch.Below > 0 && s.broker.Hub().HasTopic(value.Topic) {
			branch.Below-- // The other list counts this topic.
		}
	}
	all := slices.Concat(live.branches, kept.branches)
	slices.SortStableFunc(all, func(x, y status.Branch) int { return strings.Compare(string(x.Name), string(y.Name)) })
	merged := []status.Branch{}
	for _, branch := range all {
		if last := len(merged) - 1; last >= 0 && merged[last].Name == branch.Name {
			merged[last].Below, merged[last].Retained = merged[last].Below+branch.Below, branch.Retained
		} else {
			merged = append(merged, branch)
		}
	}
	return status.Tree{Branches: merged[:min(len(merged), limit)], More: len(merged) > limit}
}

// valuePage needs the permission to read a topic, since it shows the messages.
func (s *Service) valuePage(q question, limit int) status.ValuePage {
	page := status.ValuePage{Values: []status.Value{}}
	for value := range s.values(q.Filter) {
		if value.Topic < q.From || !q.grant.Subscribe.Permits(value.Topic) {
			continue
		}
		if len(page.Values) == limit {
			page.More = true
			break
		}
		var m message.Message
		value.Record.Fill(&m)
		page.Values = append(page.Values, status.Value{
			Topic: status.Text(value.Topic), Sender: status.Text(value.Sender), ContentType: status.Text(m.ContentType), UnixNanos: value.Record.UnixNanos,
			Payload: m.Payload[:min(len(m.Payload), valuePageBytes/q.Limit)], PayloadBytes: len(m.Payload),
		})
	}
	return page
}
