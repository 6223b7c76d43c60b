package world

import "maps"

// Exit ends the process as a driver does once its machine has closed: its ports
// are free at once, and connections have their linger to write the last bytes.
func (p *Process) Exit() {
	maps.DeleteFunc(p.host.listeners, func(_ string, l *listener) bool { return l.process == p })
	p.world.After(linger, func() {
		if !p.dead {
			for _, e := range p.die() {
				e.abandon()
			}
		}
	})
}
