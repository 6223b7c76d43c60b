package durability

import (
	"encoding/json"
	"fmt"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/server"
	"example.com/tandem/props/history"
	"example.com/tandem/sim/disk"
	"example.com/tandem/sim/world"
)

const (
	brokerPort = 5555
	// worldEpoch is the Unix time at which every run begins.
	worldEpoch = 1_800_000_000 * time.Second
)

// Server is a broker's host and disk, which outlive its processes.
type Server struct {
	Index   int
	Host    *world.Host
	Disk    disk.Disk
	Process *world.Process
	// Starts counts its processes so far.
	Starts int

	run *run
}

// Address returns where the broker listens.
func (s *Server) Address() string { return s.Host.Address(brokerPort) }

// Start starts a broker on the disk as it is, unless one is running.
func (s *Server) Start() {
	if s.Process != nil && s.Process.Alive() {
		return
	}
	r, config := s.run, server.DefaultConfig()
	config.Seed, config.Live.Mode = r.world.Rand().Uint64(), r.plan.Mode
	config.Disk = true
	if r.hooks.Configure != nil {
		r.hooks.Configure(s, &config)
	}
	b, err := server.New(config)
	if err != nil {
		panic(err)
	}
	offset := r.upTo(maxSpan)
	b.Handle(machine.Time(offset), machine.Event{Kind: machine.Clock, Wall: int64(worldEpoch)})
	s.Starts++
	p := &serverProcess{Server: s}
	s.Process = s.Host.Start(world.Program{Machine: b, ClockOffset: offset, Effect: p.perform})
	p.process = s.Process
	if _, err := s.Process.Listen(fmt.Sprintf("tcp://0.0.0.0:%d", brokerPort), machine.Native); err != nil {
		panic(err)
	}
	p.work()
}

// serverProcess carries out one process's Disk and Post effects.
type serverProcess struct {
	*Server
	process *world.Process // nil during its first Tick
	busy    bool
}

func (p *serverProcess) perform(effect machine.Effect) {
	switch effect.Kind {
	case machine.Disk:
		p.Disk.Submit(effect.Disk)
		p.work()
	case machine.Post:
		p.endpoint(effect)
	}
}

func (p *serverProcess) work() {
	next, r := p.Disk.Next(), p.run
	if p.busy || next == nil || p.process == nil {
		return
	}
	latency := r.upTo(r.plan.Sync / 20)
	if next.Sync {
		latency = r.upTo(r.plan.Sync)
	}
	p.busy = true
	p.process.After(latency, func() {
		event := p.Disk.Step(r.world.Rand())
		if event.Disk.Failure != "" {
			r.history.LastOutage = r.now()
		}
		p.process.Handle(event)
		p.busy = false
		p.work()
	})
}

// endpoint stands for the server that takes pushes. It never learns whether
// its answer was recorded.
func (p *serverProcess) endpoint(effect machine.Effect) {
	var body struct {
		Message struct {
			Data      []byte
			MessageID string
		}
		Subscription    string
		DeliveryAttempt int
	}
	r, d := p.run, &Delivery{Consumer: "endpoint", Verdict: durable.Ack}
	err := json.Unmarshal(effect.Data, &body)
	if err == nil {
		_, err = fmt.Sscanf(body.Message.MessageID, "broker-%d", &d.ID)
	}
	if err != nil {
		r.trial.Failf(StoredOnce, p.Host.Name(), "a push is malformed: %v", err)
	}
	d.Attempt = body.DeliveryAttempt
	r.delivered(d, body.Subscription, body.Message.Data)
	d.Answer = history.Span{Begin: d.At, End: history.Never}
	event := machine.Event{Kind: machine.Posted, Token: effect.Token}
	if !r.calm && r.world.Rand().IntN(4) == 0 {
		d.Verdict, event.Cause = durable.Nack, "503"
	}
	p.process.After(r.upTo(10*millisecond), func() { p.process.Handle(event) })
}

func (r *run) inject(step *Step) {
	s, node := r.servers[int(step.Node)%len(r.servers)], int(step.Node)%clients
	a, lasts := r.apps[node], step.For.duration()
	r.history.Troubled = true
	mend := func() {}
	switch step.Do {
	case KillClient:
		if a != nil && a.process.Alive() {
			a.end()
			a.process.Crash()
		}
	case PauseClient:
		if a != nil && a.process.Alive() {
			mend = a.process.Pause()
		}
	case CutClient:
		mend = r.world.Partition(r.hosts[node], nil)
		r.heldUntil = max(r.heldUntil, r.world.Now()+2*lasts+time.Second)
	case Reset:
		r.hosts[node].Reset(nil)
	case PauseBroker:
		if s.Process.Alive() {
			mend = s.Process.Pause()
		}
	case Crash, PowerLoss:
		s.Stop(step.Do == PowerLoss)
		mend = s.Start
	default:
		mend = s.spoilDisk(step.Do)
	}
	r.calmAt = max(r.calmAt, r.world.Now()+lasts)
	r.world.After(lasts, mend)
}

// Stop kills the broker, or cuts its host's power.
func (s *Server) Stop(power bool) {
	if !s.Process.Alive() {
		return
	}
	r := s.run
	r.history.LastOutage = r.now()
	if power {
		s.Host.PowerOff()
		s.Disk.PowerLoss(r.world.Rand())
	} else {
		s.Process.Crash()
		s.Disk.Crash(r.world.Rand())
	}
}

func (s *Server) spoilDisk(fault Action) (mend func()) {
	s.run.trial.Notef(s.Host.Name(), "%s", fault)
	switch fault {
	case FailSync:
		s.Disk.FailNextSync()
		return s.Disk.SpareNextSync
	case LowDisk:
		s.Disk.SetSpace(disk.Low)
	case FullDisk:
		s.Disk.SetSpace(disk.Full)
	}
	return func() { s.Disk.SetSpace(disk.Plenty) }
}
