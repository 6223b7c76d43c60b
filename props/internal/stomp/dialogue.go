package stomp

import (
	_ "embed"
	"fmt"
	"strconv"
	"strings"
	"time"

	core "example.com/tandem/model/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/rabbit/definitions"
	"example.com/tandem/model/gateway/stomp/frame"
	"example.com/tandem/model/machine"
	"example.com/tandem/props/internal/raw"
	"example.com/tandem/sim/deploy"
)

//go:embed dialogues.txt
var dialoguesText string

// dialogue is one part of dialogues.txt, whose first lines explain the notation.
type dialogue struct {
	title string
	lines []string
}

var dialogues = readDialogues(dialoguesText)

func readDialogues(text string) (all []*dialogue) {
	for line := range strings.Lines(text) {
		switch line := strings.TrimSpace(line); {
		case line == "" || line[0] == '#':
		case line[0] == '=':
			all = append(all, &dialogue{title: strings.TrimLeft(line, "= ")})
		default:
			all[len(all)-1].lines = append(all[len(all)-1].lines, line)
		}
	}
	return all
}

// speaker is one connection in a dialogue.
type speaker struct {
	*raw.Stream
	unread []*frame.Frame
	beats  int
	closed bool
}

// performance is one playing of a dialogue.
type performance struct {
	*run
	title, line string
	speakers    map[string]*speaker
	// values has what headers have been given names.
	values   map[string]string
	operator *deploy.Client
	answer   string
}

func (r *run) play(d *dialogue) {
	p := &performance{run: r, title: d.title, speakers: map[string]*speaker{}, values: map[string]string{}}
	var names []string
	for _, p.line = range d.lines {
		who, rest, _ := strings.Cut(p.line, " ")
		name, sends := who[:len(who)-1], who[len(who)-1] == '>'
		if name != "operator" && p.speakers[name] == nil {
			p.speakers[name], names = p.dial(), append(names, name)
		}
		switch {
		case name == "operator" && sends:
			p.call(rest)
		case name == "operator":
			p.expect(strings.Contains(p.answer, rest), "the answer is %s", p.answer)
		case sends:
			p.say(p.speakers[name], rest)
		default:
			p.hear(p.speakers[name], rest)
		}
	}
	r.Run(calm)
	for _, name := range names {
		p.hear(p.speakers[name], "nothing")
		p.speakers[name].HangUp()
	}
	if p.operator != nil {
		p.operator.Do(func() { p.operator.Call(core.Call{Op: core.OpClose}, nil) })
	}
}

func (p *performance) expect(ok bool, format string, args ...any) {
	p.require(ok, Dialogue, "", "in %q, at %q: %s", p.title, p.line, fmt.Sprintf(format, args...))
}

func (p *performance) newHost() string {
	p.hosts++
	return fmt.Sprint("speaker", p.hosts)
}

func (p *performance) dial() *speaker {
	name := p.newHost()
	s := &speaker{Stream: raw.StartStream(p.Deployment, name, "")}
	read := p.frameReader(name, func(f *frame.Frame) { s.unread = append(s.unread, f) })
	s.OnData = func(unused []byte) int {
		if unused[0] == '\n' {
			s.beats++
		}
		return read(unused)
	}
	s.OnClose = func(string) { s.closed = true }
	s.Connect(raw.Addresses(p.Deployment, machine.STOMP, uint(p.hosts))...)
	p.await(name, "it cannot connect", s.Open)
	return s
}

func (p *performance) say(s *speaker, text string) {
	switch {
	case text == "hang up":
		s.HangUp()
	case text == "connect":
		p.say(s, "CONNECT, accept-version:1.2")
		p.hear(s, "CONNECTED, version:1.2")
	case text[0] == '"':
		data, err := strconv.Unquote(text)
		p.expect(err == nil, "%v", err)
		s.Send([]byte(data))
	default:
		f := p.parse(text)
		for i, header := range f.Headers {
			if value, named := p.values[header.Value]; named {
				f.Headers[i].Value = value
			}
		}
		s.Send(frame.Append(nil, frame.V12, f))
	}
}

func (p *performance) parse(text string) *frame.Frame {
	parts := strings.Split(strings.ReplaceAll(text, "$long", strings.Repeat("x", 300)), ", ")
	f := &frame.Frame{Command: parts[0]}
	for _, part := range parts[1:] {
		if name, value, _ := strings.Cut(part, ":"); name == "body" {
			f.Body = []byte(value)
		} else {
			f.Headers = append(f.Headers, frame.Header{Name: name, Value: value})
		}
	}
	return f
}

func (p *performance) hear(s *speaker, text string) {
	const limit = 15 * time.Second
	switch text {
	case "nothing":
		p.Run(calm)
	case "heartbeat":
		s.beats = 0
		p.expect(p.RunUntil(heartbeat, func() bool { return s.beats > 0 }), "none comes")
	case "closed":
		p.expect(p.RunUntil(limit, func() bool { return s.closed }), "the connection stays open")
	default:
		p.RunUntil(limit, func() bool { return len(s.unread) > 0 || s.closed })
		p.expect(len(s.unread) > 0, "no frame comes")
		p.match(s.unread[0], p.parse(text))
		s.unread = s.unread[1:]
		return
	}
	if len(s.unread) > 0 {
		p.expect(false, "this frame comes: %q", *s.unread[0])
	}
}

func (p *performance) match(got, want *frame.Frame) {
	p.expect(got.Command == want.Command && strings.Contains(string(got.Body), string(want.Body)), "the frame is %q", *got)
	for _, header := range want.Headers {
		name, absent := strings.CutPrefix(header.Name, "no ")
		value, found := got.Lookup(name)
		if strings.HasPrefix(header.Value, "$") {
			p.values[header.Value], header.Value = value, value
		}
		p.expect(found != absent && value == header.Value, "the frame is %q", *got)
	}
}

func (p *performance) call(request string) {
	if p.operator == nil {
		p.operator = p.NewClient(p.Config.Client).Start(p.AddNode(p.newHost()))
	}
	p.answer = ""
	call := core.Call{Op: core.OpManage, Manage: &durable.Manage{Operation: durable.CallGateway, Name: definitions.Gateway, Body: []byte(request)}}
	p.operator.Do(func() {
		p.operator.Call(call, func(result core.Result) {
			if result.Err != nil {
				p.answer = "error: " + result.Err.Error()
			} else {
				p.answer = "answer: " + string(result.Managed.Body)
			}
		})
	})
	p.await("", "the operator's call is not answered", func() bool { return p.answer != "" })
}
