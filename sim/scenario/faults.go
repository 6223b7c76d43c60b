package scenario

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

var faultKinds = []string{
	string(Reset), string(HalfOpen), string(Partition), string(OneWay), string(Refuse),
	string(SlowConnect), string(Crash), string(Pause), string(Drift),
}

func (s *Scenario) readFaults(v value) {
	items := v.list(MaxFaults)
	if len(items) == 0 {
		return
	}
	named := map[string][]int{}
	for i, host := range s.Hosts() {
		named[host.Name] = append(named[host.Name], i)
		if host.Group != host.Name {
			named[host.Group] = append(named[host.Group], i)
		}
	}
	for _, item := range items {
		s.Faults = append(s.Faults, readFault(item, named))
	}
	slices.SortStableFunc(s.Faults, func(a, b Fault) int { return cmp.Compare(a.At, b.At) })
}

func readFault(v value, named map[string][]int) Fault {
	f := v.fields("kind", "at", "host", "peer", "for", "by")
	fault := Fault{
		Kind:  FaultKind(f["kind"].required("kind: partition").choice(faultKinds...)),
		At:    f["at"].required("at: 2s").duration(0, MaxDuration),
		For:   quantity(f["for"], ParseDuration, 0, 1, MaxDuration, "above zero and at most "+MaxDuration.String()),
		Hosts: readHosts(f["host"].required("host: broker"), named),
		Peers: readHosts(f["peer"], named),
	}
	allow := func(key string, kinds ...FaultKind) {
		if f[key].present() && !slices.Contains(kinds, fault.Kind) {
			f[key].fail("means nothing for %s; remove it", fault.Kind)
		}
	}
	allow("peer", Reset, HalfOpen, Partition, OneWay)
	allow("for", Partition, OneWay, Refuse, SlowConnect, Crash, Pause, Drift)
	allow("by", SlowConnect, Drift)
	if fault.Kind == SlowConnect {
		fault.Delay = f["by"].required("by: 2s").duration(0, MaxDuration)
	}
	if fault.Kind == Drift {
		limits := fmt.Sprintf("within %g%% either way", MaxClockDrift*100)
		fault.Drift = quantity(f["by"].required("by: 1%"), ParsePercent, 0, -MaxClockDrift, MaxClockDrift, limits)
	}
	return fault
}

// readHosts resolves the names of hosts and of groups.
func readHosts(v value, named map[string][]int) []int {
	var hosts []int
	for _, item := range v.list(MaxHosts) {
		name := item.word("")
		if named[name] == nil {
			item.fail("no host or group is named %q; %s", name, suggest(name, slices.Sorted(maps.Keys(named))))
			return nil
		}
		hosts = append(hosts, named[name]...)
		slices.Sort(hosts)
		hosts = slices.Compact(hosts)
	}
	if v.present() && hosts == nil {
		v.fail("is empty; name a host or a group, such as broker")
	}
	return hosts
}
