package mqtt

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"example.com/tandem/model/gateway/mqtt/packet"
	"example.com/tandem/model/machine"
	"example.com/tandem/props/history"
	"example.com/tandem/props/internal/raw"
	"example.com/tandem/sim/deploy"
)

const (
	keepAlive = 2 * time.Second
	// patience is the silence after which a device dials again.
	patience         = 3 * keepAlive
	smallPacketBytes = 200
	forever          = math.MaxUint32 * time.Second
)

// device is a client that keeps to the standards.
type device struct {
	*raw.Stream
	run      *run
	name, id string
	profile
	version packet.Version

	// visit is the latest connection, and session the latest that a CONNACK has shown.
	visit    *visit
	session  *session
	sessions []*session
	// cleans says that the next CONNECT has Clean Start. strayClean says that one may be on its way unanswered.
	cleans, strayClean bool
	away, dead         bool

	// waiting is the messages and requests that have yet to be sent, and request is one that has been.
	waiting  []*write
	requests []*request
	request  *request
	lastID   uint16
	// withholding counts the steps of that kind that are in force.
	withholding int
}

// visit is one connection.
type visit struct {
	device *device
	// session is nil until it has been accepted.
	session *session
	// Span is from the CONNECT until the device knew that the connection had ended.
	history.Span
	accepted history.Time
	// alive is a time at which the broker surely still had it, and pings are those unanswered.
	alive history.Time
	pings []history.Time
	// clean and resumed are its Clean Start and Session Present. farewell says that it ended with a DISCONNECT.
	clean, resumed, farewell bool
	// doomed says that it has carried a message that the broker can refuse only by closing it.
	doomed bool
	wills  int

	// unacknowledged is the broker's messages that take up the window, and withheld is their answers.
	unacknowledged map[uint16]bool
	withheld       []packet.Ack
	// theirAliases and ourAliases are the topics that have aliases.
	theirAliases map[uint32]string
	ourAliases   []string
}

func (r *run) startDevice(name, user, id string, p profile) *device {
	d := &device{Stream: raw.StartStream(r.Deployment, name, user), run: r, name: name, id: id, profile: p}
	d.version = [...]packet.Version{packet.V311, packet.V5, packet.V31}[p.Level%3]
	if d.version != packet.V5 {
		d.profile = profile{Stored: p.Stored, Will: p.Will}
	}
	d.Redial, d.OnOpen, d.OnData, d.OnClose = true, d.greet, d.receive, func(string) { d.ended() }
	d.dial()
	d.keepAlive()
	return d
}

func (d *device) dial() {
	d.Connect(raw.Addresses(d.run.Deployment, machine.MQTT, uint(len(d.run.visits)+len(d.run.devices)))...)
}

func (d *device) failf(name, format string, args ...any) {
	d.run.trial.Failf(name, d.name, format, args...)
}

// expiry is how long the device's session outlasts a connection.
func (d *device) expiry() time.Duration {
	if !d.Stored {
		return 0
	}
	return cmp.Or(time.Duration(d.Expiry)*time.Second, forever)
}

func (d *device) connected() bool { return d.Open() && d.visit.accepted != 0 }

func (d *device) idle() bool {
	return d.connected() && d.withholding+len(d.waiting)+len(d.requests)+len(d.session.unanswered)+len(d.visit.unacknowledged) == 0 && d.request == nil
}

func (d *device) greet() {
	r := d.run
	// An older version cannot start afresh and be kept, so it takes one connection for each.
	v := &visit{device: d, Span: history.Span{Begin: r.trial.Now(), End: history.Never}, clean: d.cleans || !d.Stored}
	v.unacknowledged, v.theirAliases = map[uint16]bool{}, map[uint32]string{}
	p := packet.Connect{Version: d.version, ClientID: d.id, CleanStart: v.clean, KeepAlive: uint16(keepAlive / time.Second)}
	p.Properties = p.Properties.AppendNumber(packet.SessionExpiry, uint32(d.expiry()/time.Second)).AppendNumber(packet.TopicAliasMaximum, uint32(d.Aliases))
	if d.Window > 0 {
		p.Properties = p.Properties.AppendNumber(packet.ReceiveMaximum, uint32(d.Window))
	}
	if d.SmallPackets {
		p.Properties = p.Properties.AppendNumber(packet.MaximumPacketSize, smallPacketBytes)
	}
	if d.Will {
		p.Will = &packet.Publish{Topic: []byte("will/" + d.name), Payload: fmt.Append(nil, len(r.visits)), QoS: packet.MaxQoS}
		p.Will.Properties = p.Will.Properties.AppendNumber(packet.WillDelay, uint32(d.WillDelay))
	}
	d.visit, r.visits = v, append(r.visits, v)
	d.Send(p.Append(nil))
}

func (d *device) keepAlive() {
	d.Process.After(keepAlive/2, func() {
		switch {
		case d.Open() && d.run.Now()-d.Heard > patience:
			d.GiveUp()
			d.ended()
		case d.connected():
			d.visit.pings = append(d.visit.pings, d.run.trial.Now())
			d.Send(packet.AppendEmpty(nil, packet.PINGREQ))
		}
		if !d.dead {
			d.keepAlive()
		}
	})
}

// ended follows the end of a connection, whoever ended it.
func (d *device) ended() {
	if v := d.visit; v != nil && v.End == history.Never {
		v.End = d.run.trial.Now()
		d.strayClean = d.strayClean || v.clean && v.accepted == 0
	}
	if d.request != nil {
		d.requests, d.request = append([]*request{d.request}, d.requests...), nil
	}
}

func (d *device) leave(how deploy.Action, away time.Duration) {
	if d.dead || d.away {
		return
	}
	if how == disconnect && d.connected() {
		d.visit.farewell = true
		d.Send((&packet.Disconnect{}).Append(nil, d.version))
		d.HangUp()
	} else {
		d.Drop()
	}
	d.ended()
	d.away, d.dead, d.cleans = true, how == die, d.cleans || how == restart
	d.run.later(away, func() {
		d.away = false
		if !d.dead {
			d.dial()
		}
	})
}

func (d *device) withhold(lasts time.Duration) {
	d.withholding++
	d.run.faults = append(d.run.faults, history.Span{Begin: d.run.Now(), End: d.run.Now() + lasts})
	d.run.later(lasts, func() {
		d.withholding--
		if d.withholding == 0 && d.connected() {
			for _, ack := range d.visit.withheld {
				d.acknowledge(ack.Type, ack.ID)
			}
			d.visit.withheld = nil
		}
	})
}

func (d *device) receive(unused []byte) int {
	limit := packet.MaxBytes
	if d.SmallPackets {
		limit = smallPacketBytes
	}
	frame, size, err := packet.Split(unused, limit)
	if size > 0 {
		err = d.take(frame)
	}
	if err != nil {
		d.failf(conforms, "the broker has sent a bad packet: %v", err)
	}
	d.sendWaiting()
	return size
}

func (d *device) take(frame packet.Frame) error {
	if (frame.Type == packet.CONNACK) != (d.visit.accepted == 0) {
		return fmt.Errorf("%v is out of place", frame.Type)
	}
	switch frame.Type {
	case packet.CONNACK:
		return handle(frame, d.version, d.takeConnack)
	case packet.PUBLISH:
		return handle(frame, d.version, d.takePublish)
	case packet.PUBREL:
		return handle(frame, d.version, d.takeRelease)
	case packet.PUBACK, packet.PUBREC, packet.PUBCOMP:
		return handle(frame, d.version, d.takeAnswer)
	case packet.SUBACK, packet.UNSUBACK:
		return handle(frame, d.version, d.takeSuback)
	case packet.DISCONNECT:
		return handle(frame, d.version, d.takeDisconnect)
	case packet.PINGRESP:
		d.visit.alive, d.visit.pings = d.visit.pings[0], d.visit.pings[1:]
		return frame.CheckEmpty(d.version)
	}
	return fmt.Errorf("a broker cannot send %v", frame.Type)
}

func handle[T any, P interface {
	*T
	Decode(packet.Frame, packet.Version) error
}](frame packet.Frame, v packet.Version, take func(P)) error {
	p := P(new(T))
	err := p.Decode(frame, v)
	if err == nil {
		take(p)
	}
	return err
}

func (d *device) takeDisconnect(p *packet.Disconnect) {
	limited := d.run.plan.Backlog > 0 && p.Reason == packet.OverQuota
	if d.version != packet.V5 || len(d.run.faults) == 0 && !limited && p.Reason != packet.TakenOver {
		d.failf(conforms, "the broker disconnects a healthy client: %#x %s", p.Reason, p.Properties.Text(packet.ReasonString))
	}
}

func (d *device) takeConnack(p *packet.Connack) {
	v := d.visit
	if p.Reason.Failed() {
		if len(d.run.faults) == 0 && d.session != nil && p.Reason != packet.Unavailable {
			d.failf(conforms, "the broker refuses a connection: %#x %s", p.Reason, p.Properties.Text(packet.ReasonString))
		}
		return
	}
	v.accepted, v.alive, v.resumed = d.run.trial.Now(), v.Begin, p.SessionPresent
	if d.version == packet.V31 { // It cannot be told, and takes the session to be there unless it has asked otherwise.
		v.resumed = !v.clean && d.session != nil && d.session.lasting && !d.strayClean
	}
	d.judgeConnack(v)
	doubtful := v.resumed && d.run.trial.Excuses(connackLost, d.mayHaveBeenReplaced(v))
	if !v.resumed || d.session == nil || !d.session.lasting {
		d.beginSession(p.SessionPresent || d.version == packet.V31 && !v.clean)
	}
	d.session.visit, v.session, d.cleans = v, d.session, false
	if doubtful {
		d.leave(restart, 0)
		return
	}
	d.resend()
	if !d.session.lasting && d.Stored {
		d.leave(disconnect, 0)
	}
}

// noticeTime is ample for a broker to learn that a connection has ended.
const noticeTime = 100 * time.Millisecond

// mayHaveBeenReplaced reports whether the session that a visit finds may be one that an
// unanswered CONNECT began, after the one that the device knows had expired.
func (d *device) mayHaveBeenReplaced(v *visit) bool {
	s := d.session
	return s != nil && s.lasting && d.lastVisitBefore(v) != s.visit && v.accepted-s.visit.alive >= d.expiry()-noticeTime
}

// judgeConnack decides whether the session had to be there, or had to have gone.
func (d *device) judgeConnack(v *visit) {
	s := d.session
	switch {
	case v.clean && v.resumed:
		d.failf(sessionKept, "Clean Start finds a session")
	case s == nil:
		if v.resumed && len(d.run.faults) == 0 && d.Opened == 1 {
			d.failf(sessionKept, "a new client finds a session, which must be another user's")
		}
	case v.clean || !s.lasting || d.strayClean:
	case !v.resumed && v.accepted-s.visit.alive < d.expiry()-noticeTime:
		d.failf(sessionKept, "the session has gone after %v", v.accepted-s.visit.alive)
	case v.resumed && v.Begin-s.visit.End > d.expiry()+noticeTime && len(d.run.faults) == 0 && d.lastVisitBefore(v) == s.visit:
		d.failf(sessionKept, "the session is still there after %v", v.Begin-s.visit.End)
	}
}

func (d *device) lastVisitBefore(v *visit) (last *visit) {
	for _, other := range d.run.visits {
		if other.device == d && other.Begin < v.Begin {
			last = other
		}
	}
	return last
}

func (d *device) newID() uint16 {
	d.lastID++
	return d.lastID
}

func (d *device) sendWaiting() {
	if !d.connected() {
		return
	}
	if d.request == nil && len(d.requests) > 0 {
		d.request, d.requests = d.requests[0], d.requests[1:]
		d.sendRequest()
	}
	for _, w := range d.waiting {
		d.sendFirst(w)
	}
	d.waiting = nil
}
