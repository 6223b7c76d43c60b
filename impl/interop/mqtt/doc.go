// Package mqtt has only tests. They run a broker on real sockets, with Mosquitto's and Paho's
// clients, and with a peer that sends and expects single packets.
package mqtt
