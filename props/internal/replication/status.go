package replication

import (
	"errors"

	"example.com/tandem/model/access"
	"example.com/tandem/model/client"
	"example.com/tandem/model/cluster"
	"example.com/tandem/model/status"
	"example.com/tandem/model/wire"
	"example.com/tandem/sim/world"
)

// TrueStatus is violated by a member that misreports a cluster which has come to rest.
const TrueStatus = "true-status"

// checkStatus compares what operators and monitors are told with a cluster that has converged.
func (r *run) checkStatus() {
	leader := r.Leader()
	for _, m := range r.members {
		if !m.wanted {
			continue
		}
		name, section := m.Host.Name(), m.Member().Section(access.Unrestricted(), cluster.MaxMembers)
		figures := map[string]int{}
		for _, figure := range section.Figures {
			figures[figure.Name] = int(figure.Value)
		}
		if figures["voters"] != r.wanted() || figures["voters_connected"] != r.wanted() || len(section.Rows) < r.wanted() ||
			(figures["leading"] == 1) != (m.Broker == leader) || m.Member().Health() != nil {
			r.trial.Failf(TrueStatus, name, "%s, one of %d connected voters, reports %v and the health %v", name, r.wanted(), figures, m.Member().Health())
		}
		if hidden := m.Member().Section(access.Grant{}, cluster.MaxMembers); len(hidden.Rows)+len(hidden.Figures) > 0 {
			r.trial.Failf(TrueStatus, name, "%s shows the cluster to a user who administers nothing", name)
		}
	}
	if view := r.showMembers(); view.From != leader.Host.Name() || view.Leader != view.From {
		r.trial.Failf(TrueStatus, view.From, "%s leads, and an operator is told by %q that %q does", leader.Host.Name(), view.From, view.Leader)
	}
}

// showMembers runs the machine that `tandem cluster status` runs.
func (r *run) showMembers() status.Cluster {
	admin := client.NewAdmin(r.Config.Client.Brokers, &wire.Operate{Operation: wire.ShowMembers})
	var answer *client.AdminAnswer
	var process *world.Process
	process = r.operatorHost().Start(world.Program{Machine: admin, Notify: func(uint64) {
		var err error
		answer, err = admin.Next(process.Now())
		if err != nil && !errors.Is(err, client.ErrWait) {
			r.trial.Failf(TrueStatus, "", "with no fault, an operator cannot see the members: %v", err)
		}
	}})
	r.await("an operator has not been shown the members", func() bool { return answer != nil })
	process.Exit()
	return answer.Cluster
}
