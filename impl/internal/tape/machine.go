package tape

import (
	"slices"

	"example.com/tandem/model/machine"
)

// Machine records the inputs that a driver gives every machine.
type Machine struct {
	machine.Machine
	Recorder *Recorder
}

// Wrap returns m with its inputs recorded, or m itself if r is nil.
func (r *Recorder) Wrap(m machine.Machine) machine.Machine {
	if r == nil {
		return m
	}
	return &Machine{m, r}
}

// around records a call, makes it, and records what it gives.
func (r *Recorder) around(target, method string, args []any, call func() []any) {
	r.In(target, method, args...)
	returned := false
	defer r.saveOnPanic(&returned)
	outputs := call()
	returned = true
	r.Out(outputs...)
}

// Handle implements machine.Machine.
func (m *Machine) Handle(now machine.Time, event machine.Event) {
	m.Recorder.followFrames(&event)
	m.Recorder.around("", "Handle", []any{now, event}, func() []any {
		m.Machine.Handle(now, event)
		return []any{m.Deadline()}
	})
}

// PollSend implements machine.Machine.
func (m *Machine) PollSend(now machine.Time, conn machine.ConnID, out *machine.Outgoing) {
	m.Recorder.around("", "PollSend", []any{now, conn}, func() []any {
		m.Machine.PollSend(now, conn, out)
		return []any{slices.Concat(out.AppendSegments(nil)...), m.Deadline()}
	})
}

// PollEffect implements machine.Machine. A poll that finds nothing changes
// nothing, and is left out.
func (m *Machine) PollEffect() (machine.Effect, bool) {
	effect, ok := m.Machine.PollEffect()
	if effect.Kind == machine.Close {
		delete(m.Recorder.framings, effect.Conn)
	}
	if ok || m.Recorder.Check != nil {
		m.Recorder.In("", "PollEffect")
		m.Recorder.Out(effect)
	}
	return effect, ok
}
