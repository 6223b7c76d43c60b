package inspection

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/inspect"
	"example.com/tandem/model/message"
	"example.com/tandem/model/server"
	"example.com/tandem/model/status"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/internal/reference"
	"example.com/tandem/props/suite"
)

// answerTime is the manual's "second or two".
const answerTime = 2 * time.Second

func (q question) limit() int {
	if q.Limit == 0 {
		return inspect.MaxLimit
	}
	return int(q.Limit)
}

func (q question) about() wire.Subject {
	return suite.At([]wire.Subject{wire.AboutStatus, wire.AboutTopics, wire.AboutFilter, wire.AboutClients, wire.AboutMap, wire.AboutTree}, q.About)
}

func createQueue() client.Call {
	config := durable.QueueConfig{Name: "jobs", Bindings: []durable.Binding{{Filter: mqtt("jobs")}}}
	return client.Call{Op: client.OpManage, Manage: &durable.Manage{Operation: durable.CreateQueue, Queue: config}}
}

func asking(q wire.Question) client.Call { return client.Call{Op: client.OpAsk, Question: q} }

// askAsDriver asks for the status once for each grant and limit, all at one instant.
func (r *run) askAsDriver(grants []access.Grant, limits []int) []status.Status {
	b, answers, before := r.broker, make([]status.Status, len(grants)), r.notified[server.TokenStatus]
	b.Process.Do(func() {
		for i, grant := range grants {
			err := b.Server.AskStatus(b.Process.Now(), uint64(i), grant, limits[i])
			r.require(err == nil, Truthful, "the driver's question is refused: %v", err)
		}
	})
	r.RunUntil(answerTime, func() bool { return r.notified[server.TokenStatus] >= before+len(grants) })
	count := 0
	for answer, ok := b.Server.PollStatus(); ok; answer, ok = b.Server.PollStatus() {
		answers[answer.ID], count = answer.Status, count+1
	}
	told := r.notified[server.TokenStatus] - before
	r.require(count == len(grants) && told == count, guarantee.Bounded, "of %d questions, %d were answered in time, with %d notifications", len(grants), count, told)
	return answers
}

func (r *run) askWhole() status.Status {
	return r.askAsDriver([]access.Grant{access.Unrestricted()}, []int{inspect.MaxLimit})[0]
}

// survey asks for the whole status, along with the questions, and judges all the answers.
// Questions share one survey if they come just after the last, or if there has been none
// of late, which is what fresh says.
func (r *run) survey(questions []question, fresh bool) {
	r.beginWindow(fresh)
	able := slices.DeleteFunc(slices.Clone(r.clients), func(p *peer) bool { return !p.responds() })
	grants, limits := []access.Grant{access.Unrestricted()}, []int{inspect.MaxLimit}
	results := make([]*client.Result, len(questions))
	for i, q := range questions {
		asker := suite.At(able, q.Asker)
		grants, limits = append(grants, asker.grant), append(limits, q.limit())
		question := wire.Question{About: q.about(), Filter: suite.At(queries, q.Filter).filter, Limit: q.limit()}
		switch q.about() {
		case wire.AboutTopics, wire.AboutTree: // These need no survey.
		case wire.AboutClients, wire.AboutMap:
			question.From, question.Limit = suite.At(searches, q.Filter), inspect.MaxLimit
			fallthrough
		default:
			results[i] = r.start(asker, asking(question))
		}
	}
	answers := r.askAsDriver(grants, limits)
	r.judgeWhole(answers[0])
	for i, q := range questions {
		asker, query := suite.At(able, q.Asker), suite.At(queries, q.Filter)
		r.judgeView(answers[1+i], &peer{name: "the driver", grant: asker.grant}, q.limit())
		switch q.about() {
		case wire.AboutStatus:
			r.judgeView(decode[status.Status](r, r.await(results[i])), asker, q.limit())
		case wire.AboutFilter:
			r.judgeDiagnosis(decode[status.Diagnosis](r, r.await(results[i])), asker, query)
		case wire.AboutClients:
			r.judgeClients(decode[status.Status](r, r.await(results[i])), asker, suite.At(searches, q.Filter))
		case wire.AboutMap:
			r.judgeMap(r.await(results[i]), asker, query)
		case wire.AboutTree:
			r.judgeTree(asker, suite.At([]string{"", "pri", "prices/", "/"}, q.Filter), q.limit())
		default:
			r.judgeTopics(asker, query, q.limit())
		}
	}
	if len(questions) > 0 {
		r.judgeSummary(suite.At(able, questions[0].Asker))
	}
}

func decode[T any](r *run, result client.Result) (answer T) {
	r.require(result.Err == nil, Truthful, "a question is refused: %v", result.Err)
	err := json.Unmarshal([]byte(result.JSON), &answer)
	r.require(err == nil, Truthful, "an answer is malformed: %v", err)
	return answer
}

// listTopics follows the list from page to page.
func (r *run) listTopics(asker *peer, filter topic.Filter, limit int) (all []status.Topic) {
	for page := (status.TopicPage{More: true}); page.More; {
		from := page.Next()
		page = decode[status.TopicPage](r, r.call(asker, asking(wire.Question{About: wire.AboutTopics, Filter: filter, From: from, Limit: limit})))
		isShort := len(page.Topics) == 0 && (page.More || from != "") || len(page.Topics) < limit && page.More && !r.LongTopics
		r.require(len(page.Topics) <= limit && !isShort && (!page.More || page.Next() > from), Truthful, "a page from %q has %d topics, with a limit of %d", from, len(page.Topics), limit)
		all = append(all, page.Topics...)
	}
	return all
}

func (r *run) judgeTopics(asker *peer, q query, limit int) {
	if q.invalid {
		r.requireRefusal(asker, wire.Question{About: wire.AboutTopics, Filter: q.filter, Limit: limit}, message.ErrInvalid)
		return
	}
	var want []status.Topic
	for _, row := range r.topicsInOrder() {
		if reference.Matches(q.filter, string(row.Name)) && reference.Sees(asker.grant, string(row.Name)) {
			want = append(want, status.Topic{Name: row.Name, Publishers: row.Publishers, Subscriptions: row.Subscriptions})
		}
	}
	got := r.listTopics(asker, q.filter, limit)
	r.require(slices.Equal(got, want), Discreet, "%s is given %+v as the topics of %q, and should be given %+v", asker.name, got, q.filter, want)
}

func (r *run) topicsInOrder() []status.Topic {
	return slices.SortedFunc(slices.Values(r.latest.Topics), func(x, y status.Topic) int { return strings.Compare(string(x.Name), string(y.Name)) })
}

func (r *run) requireRefusal(asker *peer, q wire.Question, want error) {
	err := r.call(asker, asking(q)).Err
	r.require(errors.Is(err, want), Truthful, "a question about subject %d with a limit of %d gives %v, not %v", q.About, q.Limit, err, want)
}

// refuseBadQuestions tries one of the questions that are beyond a limit.
func (r *run) refuseBadQuestions() {
	const mostWaiting = 16
	asker := r.clients[0]
	switch d := suite.Dice(r.Rand().IntN); d(12) {
	case 0:
		r.requireRefusal(asker, wire.Question{About: suite.Pick(d, 0, wire.LastSubject+1), Limit: 1}, message.ErrInvalid)
	case 1:
		q := wire.Question{About: suite.Pick(d, wire.AboutStatus, wire.AboutTopics), Filter: mqtt("#"), Limit: suite.Pick(d, 0, inspect.MaxLimit+1)}
		r.requireRefusal(asker, q, message.ErrInvalid)
	case 2:
		r.requireRefusal(asker, wire.Question{About: wire.AboutFilter, Filter: mqtt(strings.Repeat("/", r.Config.Server.Live.Terms.Levels))}, message.ErrLimit)
	case 3:
		var results []*client.Result
		for range mostWaiting + 1 {
			results = append(results, r.start(asker, asking(wire.Question{About: wire.AboutFilter, Filter: mqtt("#")})))
		}
		r.survey(nil, false)
		refused := slices.DeleteFunc(results, func(result *client.Result) bool { return r.await(result).Err == nil })
		r.require(len(refused) == 1 && errors.Is(refused[0].Err, message.ErrLimit), guarantee.Bounded, "%d of %d questions at once are refused", len(refused), mostWaiting+1)
	}
}

// listLongTopics has the broker cut its pages until they fit a frame.
func (r *run) listLongTopics() {
	const count, nameBytes = 18, 60_000
	p := r.startClient("long", root, "")
	var want []status.Text
	for i := range count {
		want = append(want, status.Text(fmt.Sprintf("long/%02d%s", i, strings.Repeat("x", nameBytes))))
		r.call(p, client.Call{Op: client.OpRegister, Topic: string(want[i])})
	}
	got := r.listTopics(p, mqtt("long/+"), count)
	r.require(slices.EqualFunc(got, want, func(row status.Topic, name status.Text) bool { return row.Name == name }), Truthful, "%d of %d long topics are listed", len(got), count)
}
