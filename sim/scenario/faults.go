package scenario

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"example.com/tandem/model/units"
	"example.com/tandem/model/yamlfile"
)

var faultKinds = []string{
	string(Reset), string(HalfOpen), string(Partition), string(OneWay), string(Refuse),
	string(SlowConnect), string(Crash), string(Pause), string(Drift),
}

func (s *Scenario) readFaults(v value) {
	items := v.List(MaxFaults)
	if len(items) == 0 {
		return
	}
	named := map[string][]int{}
	for i, host := range s.Hosts() {
		for _, name := range append(host.Groups, host.Name) {
			named[name] = append(named[name], i)
		}
	}
	for _, item := range items {
		s.Faults = append(s.Faults, readFault(item, named))
	}
	slices.SortStableFunc(s.Faults, func(a, b Fault) int { return cmp.Compare(a.At, b.At) })
}

func readFault(v value, named map[string][]int) Fault {
	f := v.Fields("kind", "at", "host", "peer", "for", "by")
	fault := Fault{
		Kind:  FaultKind(f["kind"].Required("kind: partition").Choice(faultKinds...)),
		At:    duration(f["at"].Required("at: 2s"), 0, MaxDuration),
		For:   positiveDuration(f["for"], 0),
		Hosts: readHosts(f["host"].Required("host: broker"), named),
		Peers: readHosts(f["peer"], named),
	}
	allow := func(key string, kinds ...FaultKind) {
		if f[key].Present() && !slices.Contains(kinds, fault.Kind) {
			f[key].Fail("means nothing for %s; remove it", fault.Kind)
		}
	}
	allow("peer", Reset, HalfOpen, Partition, OneWay)
	allow("for", Partition, OneWay, Refuse, SlowConnect, Crash, Pause, Drift)
	allow("by", SlowConnect, Drift)
	if fault.Kind == SlowConnect {
		fault.Delay = duration(f["by"].Required("by: 2s"), 0, MaxDuration)
	}
	if fault.Kind == Drift {
		limits := fmt.Sprintf("within %g%% either way", MaxClockDrift*100)
		fault.Drift = quantity(f["by"].Required("by: 1%"), units.ParsePercent, 0, -MaxClockDrift, MaxClockDrift, limits)
	}
	return fault
}

// readHosts resolves the names of hosts and of groups.
func readHosts(v value, named map[string][]int) []int {
	var hosts []int
	for _, item := range v.List(MaxHosts) {
		name := item.Word("")
		if named[name] == nil {
			item.Fail("no host or group is named %q; %s", name, yamlfile.Suggest(name, slices.Sorted(maps.Keys(named))))
			return nil
		}
		hosts = append(hosts, named[name]...)
		slices.Sort(hosts)
		hosts = slices.Compact(hosts)
	}
	if v.Present() && hosts == nil {
		v.Fail("is empty; name a host or a group, such as broker")
	}
	return hosts
}
