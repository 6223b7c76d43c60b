// Package urgent times urgent messages on narrow links that other messages keep full.
// The live suites judge what becomes of each message; this one judges how soon.
package urgent

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"pgregory.net/rapid"

	"example.com/tandem/model/client"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
)

// Suite is the suite called "urgent".
var Suite = suite.New(suite.Definition[plan]{Name: "urgent", Draw: draw, Check: plan.check, Run: runPlan})

// Passes says that an urgent message waits for no more than a few pieces of the others on
// each hop, and that those others still have most of the link.
const Passes = "urgent-passes"

const (
	bulkTopic, urgentTopic = "camera", "pose"
	// period is the time between urgent messages, and span the time for which they are sent.
	period, span = 25 * time.Millisecond, time.Second
	// warmUp lets connections open and the ring form.
	warmUp     = 2 * time.Second
	mostRelays = 3
)

type plan struct {
	Seed uint64       `json:"seed,omitempty"`
	Mode message.Mode `json:"mode,omitzero"`
	// Megabits is the speed of every link, a second.
	Megabits int          `json:"megabits"`
	Delay    suite.Micros `json:"delay_us,omitempty"`
	// Bulk is the urgency of the large messages, and the small ones have one more.
	Bulk      message.Urgency `json:"bulk_urgency,omitempty"`
	BulkBytes int             `json:"bulk_bytes"`
	// Relays are further nodes of the ring. Late has the subscriber come after the publisher.
	Relays int  `json:"relays,omitempty"`
	Late   bool `json:"late,omitempty"`
	// Apart gives each topic a subscription of its own.
	Apart bool `json:"apart,omitempty"`
}

func (p plan) check() error {
	if !p.Mode.Valid() || p.Megabits < 1 || p.BulkBytes < 1000 {
		return errors.New("the mode is unknown, or the links or the messages are too small")
	}
	return cmp.Or(suite.Within("megabits", p.Megabits, 100), suite.Within("delay_us", p.Delay, 10*suite.Millisecond), suite.Within("relays", p.Relays, mostRelays),
		suite.Within("bulk_urgency", int(p.Bulk), int(message.MaxUrgency)-1), suite.Within("bulk_bytes", p.BulkBytes, 1<<20))
}

func draw(t *rapid.T) plan {
	p := plan{Seed: rapid.Uint64().Draw(t, "seed")}
	d := suite.Dice(rand.New(rand.NewPCG(p.Seed, rapid.Uint64().Draw(t, "dice"))).IntN)
	p.Mode, p.Megabits, p.Delay = message.Mode(d(3)), 4+d(5), d.UpTo(200, 2*suite.Millisecond)
	p.Bulk, p.BulkBytes = suite.Pick[message.Urgency](d, 0, 0, 1, 2), suite.Pick(d, 3_000, 40_000, 200_000)
	p.Relays, p.Late, p.Apart = d(mostRelays+1), d.OneIn(2), d.OneIn(2)
	return p
}

type run struct {
	*deploy.Deployment
	plan  plan
	trial *suite.Trial
	// sent is when each urgent message was published. The others count what has come.
	sent               []time.Duration
	arrived, bulkBytes int
}

func runPlan(p plan, trial *suite.Trial) *guarantee.Violation {
	config := deploy.DefaultConfig()
	config.World.Seed, config.Server.Live.Mode, config.Server.Disk = p.Seed, p.Mode, false
	config.Link.Delay, config.Link.BitsPerSecond = p.Delay.Duration(), int64(p.Megabits)*1e6
	config.Client.Urgent = []client.Urgent{{Filter: topic.Filter{Pattern: bulkTopic}, Urgency: p.Bulk}, {Filter: topic.Filter{Pattern: urgentTopic}, Urgency: p.Bulk + 1}}
	r := &run{Deployment: trial.Deploy(config), plan: p, trial: trial}
	robot := r.meet()
	r.stream(robot)
	r.Run(span + r.allowed())
	if r.arrived < len(r.sent) {
		trial.Failf(Passes, "viewer", "%d of %d urgent messages have come in time", r.arrived, len(r.sent))
	}
	// One message may be on its way on each hop.
	if least := p.Megabits*1e6/8*2/3 - 2*p.BulkBytes; r.bulkBytes < least {
		trial.Failf(Passes, "viewer", "only %d bytes of the other messages have come in %v, on links of %d Mbit/s", r.bulkBytes, span, p.Megabits)
	}
	return nil
}

// meet starts the clients, and returns the publisher once every topic and subscription is in effect.
func (r *run) meet() *deploy.Client {
	for i := 0; i < r.plan.Relays && r.plan.Mode == message.Overlay; i++ {
		r.start(fmt.Sprint("relay", i), client.Call{Op: client.OpJoin})
	}
	if !r.plan.Late {
		r.view()
	}
	robot := r.start("robot", client.Call{Op: client.OpRegister, Topic: bulkTopic}, client.Call{Op: client.OpRegister, Topic: urgentTopic})
	if r.plan.Late {
		r.view()
	}
	return robot
}

func (r *run) start(name string, calls ...client.Call) *deploy.Client {
	c := r.NewClient(r.Config.Client).Start(r.AddNode(name))
	c.Do(func() {
		for _, call := range calls {
			if call.Op == client.OpSubscribe {
				c.Subscribe(call, func(client.Result) {}, r.take)
			} else {
				c.Call(call, nil)
			}
		}
	})
	r.Run(warmUp)
	return c
}

func (r *run) view() {
	subscribe := func(filter string) client.Call {
		return client.Call{Op: client.OpSubscribe, Filters: []topic.Filter{{Pattern: filter}}}
	}
	if r.plan.Apart {
		r.start("viewer", subscribe(bulkTopic), subscribe(urgentTopic))
	} else {
		r.start("viewer", subscribe("#"))
	}
}

// stream publishes more bulk than the link can take, and an urgent message in each period.
func (r *run) stream(robot *deploy.Client) {
	bulk := &message.Message{Topic: bulkTopic, Payload: make([]byte, r.plan.BulkBytes)}
	for at := time.Duration(0); at < span; at += period {
		robot.After(at, func() {
			for err := error(nil); err == nil; {
				_, err = robot.Model.TryPublish(robot.Now(), bulk, 0)
			}
			if _, err := robot.Model.TryPublish(robot.Now(), &message.Message{Topic: urgentTopic}, 0); err != nil {
				r.trial.Failf(Passes, "robot", "an urgent message cannot be published behind the others: %v", err)
			}
			r.sent = append(r.sent, r.Now())
		})
	}
}

// allowed returns how long an urgent message may take. Each hop has its delay, and may have the least
// window and a packet of the ring ahead of the message, or a window that has just been doubled.
func (r *run) allowed() time.Duration {
	hops, aheadBytes := 2, 16<<10
	switch r.plan.Mode {
	case message.Direct:
		hops = 1
	case message.Overlay:
		aheadBytes += 32 << 10
	default:
	}
	ahead := time.Duration(aheadBytes) * 8 * time.Microsecond / time.Duration(r.plan.Megabits)
	return time.Duration(hops) * (6*r.plan.Delay.Duration() + ahead)
}

func (r *run) take(d *client.Delivery) {
	switch m := &d.Message; {
	case d.Event.Kind != 0:
		r.trial.Failf(guarantee.NoMissedJoin, "viewer", "the viewer is told of trouble when there has been none: %v", d.Event)
	case m.Topic == bulkTopic:
		r.bulkBytes += len(m.Payload)
	default:
		if took := r.Now() - r.sent[r.arrived]; took > r.allowed() {
			r.trial.Failf(Passes, "viewer", "urgent message %d has taken %v, and may take %v", r.arrived+1, took, r.allowed())
		}
		r.arrived++
	}
}
