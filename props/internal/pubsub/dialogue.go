package pubsub

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	core "example.com/tandem/model/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/pubsub/api"
	"example.com/tandem/model/machine"
	"example.com/tandem/sim/deploy"
)

// script begins with an account of its own notation.
//
//go:embed dialogues.txt
var script string

type dialogue struct {
	title string
	lines []string
}

var dialogues = func() (all []*dialogue) {
	for _, text := range strings.Split(script, "\n== ")[1:] {
		lines := slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return line == "" })
		all = append(all, &dialogue{lines[0], lines[1:]})
	}
	return all
}()

// methodNames is in the order of api.Method, from 1.
var methodNames = strings.Fields(`CreateTopic GetTopic UpdateTopic ListTopics ListTopicSubscriptions ListTopicSnapshots DeleteTopic Publish
	CreateSubscription GetSubscription UpdateSubscription ModifyPushConfig ListSubscriptions DetachSubscription DeleteSubscription
	Pull StreamingPull Acknowledge ModifyAckDeadline CreateSnapshot GetSnapshot UpdateSnapshot ListSnapshots DeleteSnapshot Seek
	CreateSchema GetSchema ListSchemas ListSchemaRevisions CommitSchema RollbackSchema DeleteSchemaRevision DeleteSchema
	ValidateSchema ValidateMessage Continue Sent Cancel Unknown`)

var codeNames = map[api.Code]string{
	api.OK: "OK", api.InvalidArgument: "INVALID_ARGUMENT", api.NotFound: "NOT_FOUND", api.AlreadyExists: "ALREADY_EXISTS", api.PermissionDenied: "PERMISSION_DENIED",
	api.ResourceExhausted: "RESOURCE_EXHAUSTED", api.FailedPrecondition: "FAILED_PRECONDITION", api.Unimplemented: "UNIMPLEMENTED", api.Unavailable: "UNAVAILABLE",
}

var (
	variable     = regexp.MustCompile(`\$[\w:]+`)
	durationText = regexp.MustCompile(`<-?\w+>`)
)

// performance is one playing of a dialogue.
type performance struct {
	*run
	project string
	line    string
	clients map[string]*client
	speaker *client
	native  *deploy.Client
	values  map[string]string
	// stream is the ID of the latest, and heard is what streams and endpoints have brought.
	stream    uint64
	heard     []string
	statuses  []string
	revisions []string
}

func (r *run) play(d *dialogue, project string) {
	p := &performance{run: r, project: project, clients: map[string]*client{}, values: map[string]string{"$P": project}}
	r.endpoint = p.takePost
	p.speakAs(root)
	for _, line := range d.lines {
		p.line = d.title + ": " + line
		action, want, _ := strings.Cut(p.expand(line), " => ")
		verb, rest, _ := strings.Cut(action, " ")
		got := p.act(verb, rest)
		for part := range strings.SplitSeq(cmp.Or(want, "OK"), " & ") {
			absent, negated := strings.CutPrefix(part, "!")
			r.require(strings.Contains(got, absent) != negated, Dialogue, p.speaker.name, "%s: got %s", p.line, got)
		}
	}
	for _, user := range [...]string{root, guest} {
		if c := p.clients[user]; c != nil {
			c.stop()
		}
	}
}

func (p *performance) expand(line string) string {
	line = variable.ReplaceAllStringFunc(line, func(name string) string { return cmp.Or(p.values[name], name) })
	line = durationText.ReplaceAllStringFunc(line, func(text string) string {
		d, err := time.ParseDuration(strings.Trim(text, "<>"))
		p.understand(err)
		return strconv.FormatInt(int64(d), 10)
	})
	return strings.NewReplacer("T/", p.project+"/topics/", "S/", p.project+"/subscriptions/", "N/", p.project+"/snapshots/", "C/", p.project+"/schemas/").Replace(line)
}

func (p *performance) understand(err error) {
	if err != nil {
		panic(fmt.Sprintf("%s: %v", p.line, err))
	}
}

func (p *performance) speakAs(user string) {
	if p.clients[user] == nil {
		p.clients[user] = p.newClient(user, user, uint(p.Seed))
	}
	p.speaker = p.clients[user]
}

func (p *performance) act(verb, rest string) string {
	switch verb {
	case "as":
		p.speakAs(rest)
	case "wait":
		d, err := time.ParseDuration(rest)
		p.understand(err)
		p.Run(d)
	case "deaf":
		p.speaker.deaf = true
	case "allow":
		p.Begin(deploy.Fault{Do: deploy.Reload, Rules: rules(rest)})
		p.Run(calm)
	case "statuses":
		p.statuses = strings.Fields(rest)
	case "hear":
		p.require(p.RunUntil(waitLimit, func() bool { return len(p.heard) > 0 }), Dialogue, p.speaker.name, "%s: nothing comes", p.line)
		next := p.heard[0]
		p.heard = p.heard[1:]
		return next
	case "declare":
		return p.manage(&durable.Manage{Operation: durable.CallGateway, Name: "pubsub", Body: []byte(rest)})
	case "queue":
		request := &durable.Manage{Operation: durable.CreateQueue}
		p.understand(json.Unmarshal([]byte(rest), &request.Queue))
		return p.manage(request)
	default:
		return p.call(verb, rest)
	}
	return "OK"
}

func (p *performance) call(method, rest string) string {
	name, fields, _ := strings.Cut(rest, " ")
	call := &api.Call{Method: api.Method(slices.Index(methodNames, method) + 1), Name: strings.TrimPrefix(name, "-")}
	if strings.HasPrefix(fields, "{") {
		p.understand(json.Unmarshal([]byte(fields), call))
	} else {
		for word := range strings.FieldsSeq(fields) {
			m := api.Message{Data: []byte(word), Attributes: map[string]string{"word": word}}
			if key, _, keyed := strings.Cut(word, ":"); keyed {
				m.OrderingKey = key
			}
			call.Messages = append(call.Messages, m)
		}
	}
	switch call.Method {
	case api.StreamingPull:
		p.await(p.speaker.name, "it cannot connect", p.speaker.Open)
		p.speaker.call(call, func(answer *api.Answer) { p.heard = append(p.heard, p.describe(answer)) })
		p.stream = call.ID
		return p.act("hear", "")
	case api.Continue, api.Cancel:
		call.ID = p.stream
		p.speaker.send(call)
		return "OK"
	case api.Pull:
		return p.pull(call)
	}
	return p.describe(p.speaker.ask(call))
}

// pull goes on until it has as many messages as it asks for, unless it is to return immediately.
func (p *performance) pull(call *api.Call) string {
	all := p.speaker.ask(call)
	for last := all; !call.ReturnImmediately && len(last.Messages) > 0 && int64(len(last.Messages)) < call.MaxMessages; {
		call.MaxMessages -= int64(len(last.Messages))
		last = p.speaker.ask(call)
		all.Messages = append(all.Messages, last.Messages...)
	}
	return p.describe(all)
}

// describe also sets the variables that an answer has values for.
func (p *performance) describe(answer *api.Answer) string {
	var words []string
	for _, m := range answer.Messages {
		word := string(m.Data)
		words, p.values["$old:"+word] = append(words, word), p.values["$"+word]
		p.values["$"+word], p.values["$time:"+word] = m.AckID, strconv.FormatInt(m.PublishedUnixNanos, 10)
	}
	for _, s := range answer.Schemas {
		if !slices.Contains(p.revisions, s.Revision) {
			p.revisions = append(p.revisions, s.Revision)
			p.values[fmt.Sprint("$revision", len(p.revisions))] = s.Revision
		}
	}
	p.values["$token"] = answer.NextPageToken
	text, err := json.Marshal(answer)
	p.understand(err)
	return fmt.Sprintf("%s (%s) %s", codeNames[answer.Error.Code], strings.Join(words, " "), text)
}

func (p *performance) takePost(effect machine.Effect) (status string) {
	p.heard = append(p.heard, fmt.Sprintf("%s %s", effect.Data, effect.Attrs))
	if len(p.statuses) == 0 {
		return "200"
	}
	status, p.statuses = p.statuses[0], p.statuses[1:]
	return status
}

func (p *performance) manage(request *durable.Manage) (got string) {
	if p.native == nil {
		p.hosts++
		p.native = p.NewClient(p.Config.Client).Start(p.AddNode(fmt.Sprint("native", p.hosts)))
	}
	p.native.Do(func() {
		p.native.Call(core.Call{Op: core.OpManage, Manage: request}, func(result core.Result) {
			got = fmt.Sprint("error: ", result.Err)
			if result.Err == nil {
				got = "OK " + string(result.Managed.Body)
			}
		})
	})
	p.await("", "a native call is not answered", func() bool { return got != "" })
	return got
}
