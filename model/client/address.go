package client

import "strings"

const (
	tcpScheme = "tcp://"
	loopback  = "127.0.0.1"
)

// split takes a TCP address apart. An IPv6 host keeps its brackets.
func split(address string) (host, port string, ok bool) {
	rest, ok := strings.CutPrefix(address, tcpScheme)
	colon := strings.LastIndexByte(rest, ':')
	if !ok || colon < 0 {
		return "", "", false
	}
	return rest[:colon], rest[colon+1:], true
}

func join(host, port string) string { return tcpScheme + host + ":" + port }

// hostOf returns the host of a connection's end. One over IPC is this machine.
func hostOf(address string) string {
	if host, _, ok := split(address); ok {
		return host
	}
	return loopback
}

func isLoopback(host string) bool { return strings.HasPrefix(host, "127.") || host == "[::1]" }

// defaultListen is a free port on the interface that leads to the broker.
func defaultListen(localToBroker string) string { return join(hostOf(localToBroker), "0") }

// advertised returns what subscribers should dial to reach a listener. Nobody
// can dial "every interface", so that becomes the one that leads to the broker.
func advertised(bound, advertise, localToBroker string) string {
	host, port, ok := split(bound)
	if advertise != "" {
		if given, givenPort, _ := split(advertise); ok && givenPort == "0" {
			return join(given, port)
		}
		return advertise
	}
	if ok && (host == "0.0.0.0" || host == "[::]") {
		return join(hostOf(localToBroker), port)
	}
	return bound
}

// dialable returns an advertised address as this client should dial it. A
// publisher that advertises loopback is on the broker's machine, and so is
// where the broker is for a subscriber on another.
func dialable(address, localToBroker, broker string) string {
	host, port, ok := split(address)
	if far := hostOf(broker); ok && isLoopback(host) && !isLoopback(far) && far != hostOf(localToBroker) {
		return join(far, port)
	}
	return address
}
