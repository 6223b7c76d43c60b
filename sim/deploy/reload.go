package deploy

import "example.com/tandem/model/access"

// Reload is an operator's putting a Fault's Rules in force on every broker, with no restart.
// It concerns no one node, and it does not end.
const Reload Action = "reload"

func (d *Deployment) reload(rules *access.Policy) (end func()) {
	d.TraceFault(nil, "reload")
	d.Config.Server.Live.Access = rules
	config := d.Config.Server
	for _, b := range d.Brokers {
		if process, server := b.Process, b.Server; b.Running() {
			process.Do(func() {
				if err := server.Reload(process.Now(), config); err != nil {
					panic(err)
				}
			})
		}
	}
	return func() {}
}
