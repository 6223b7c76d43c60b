package main

import (
	"fmt"
	"strings"
	"time"
)

// confirmRow publishes into one stored queue, or stream, that nobody reads.
func confirmRow(members int, duration time.Duration) *row {
	contend := func(name, system string, reference bool, start func(*trial) []string) *contender {
		return &contender{name: name, reference: reference, run: func(t *trial) ([]float64, int64) {
			var perSecond float64
			var missing int64
			t.await([]string{t.driver, "confirm", system, strings.Join(start(t), ","), duration.String()}, "done", &perSecond, &missing)
			return []float64{perSecond / 1e3}, missing
		}}
	}
	name := "Confirmed and synced, one broker"
	if members > 1 {
		name = fmt.Sprintf("Confirmed and synced, %d brokers", members)
	}
	return &row{name: name, figures: []figure{{unit: "thousand a second", target: 3}}, contenders: []*contender{
		contend("Tandem", "tandem", false, func(t *trial) []string { return t.startDurable(members) }),
		contend("JetStream syncing", "nats", false, func(t *trial) []string { return t.startJetStream(members, "sync_interval: always") }),
		contend("JetStream by default", "nats", true, func(t *trial) []string { return t.startJetStream(members, "") }),
	}}
}

// addresses returns count free addresses, all different.
func (t *trial) addresses(count int) (addresses []string) {
	for seen := map[string]bool{}; len(addresses) < count; {
		address := t.address()
		if !seen[address] || t.err != nil {
			seen[address], addresses = true, append(addresses, address)
		}
	}
	return addresses
}

func (t *trial) startDurable(members int) []string {
	addresses := t.addresses(members)
	var cluster []string
	for i, address := range addresses {
		cluster = append(cluster, fmt.Sprintf("m%d=%s", i, address))
	}
	var commands [][]string
	for i, address := range addresses {
		name := fmt.Sprint("m", i)
		command := []string{t.tandem, "broker", "--listen", address, "--data", t.file(name)}
		if members > 1 {
			command = append(command, "--name", name, "--cluster", strings.Join(cluster, ","), "--bootstrap")
		}
		commands = append(commands, command)
	}
	t.serve(commands...)
	return addresses
}

func (t *trial) startJetStream(members int, sync string) []string {
	both := t.addresses(2 * members)
	addresses, routes := both[:members], both[members:]
	var commands [][]string
	for i, address := range addresses {
		name := fmt.Sprint("m", i)
		settings := fmt.Sprintf("server_name: %s\njetstream {\nstore_dir: %q\n%s\n}\n", name, t.file(name), sync)
		if members > 1 {
			settings += fmt.Sprintf("cluster {\nname: bench\nlisten: %q\nroutes: [\"nats://%s\"]\n}\n", routes[i], strings.Join(routes, `", "nats://`))
		}
		commands = append(commands, t.natsCommand(address, settings))
	}
	t.serve(commands...)
	return addresses
}
