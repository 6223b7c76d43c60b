// Package sim runs Tandem's real broker and clients on a simulated network,
// with a virtual clock and one seed. A run takes no sockets and no waiting,
// and the same seed repeats it exactly.
//
// [Predict] tells what latency to expect on a network that is described in a
// scenario file, as the command `tandem sim` does. [Test] runs your own code under
// faults, in a Go test; [Hunt] and [Replay] do so outside one. [System.Run] takes
// a program that is written for the real client, unchanged.
package sim
