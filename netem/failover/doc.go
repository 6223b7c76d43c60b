// Package failover is a test, and nothing else. It runs three real brokers in
// the lab's namespaces, under kills, pauses and partitions, and gives what real
// clients saw to the simulator's checkers.
//
//	sudo go test ./netem/failover -v -timeout 15m -args -faults 10m
package failover
