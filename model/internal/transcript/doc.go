// Package transcript runs the scripts in the testdata folders of the model's
// packages. A script starts machines, tells them what to do, and records the
// frames and results that follow. Only tests may import this package.
//
// A script is a series of blocks, in the format of cockroachdb/datadriven: some
// commands, one on each line, then "----", then what they are expected to print.
// After each command the machines exchange bytes until all are idle. That takes
// no time; only advance and jump move the clock. To write the output afresh:
//
//	go test ./model/broker -run Transcripts -rewrite
//
// # Starting nodes
//
//	broker NAME [disk] [members=(A, B, C)] [SETTING=VALUE ...]
//	client NAME BROKER... [SETTING=VALUE ...]
//	peer NAME...        a scripted peer, which sends only what the script writes
//
// A node listens at tcp://NAME:1, and its client ID is printed as its name.
//
// # Time and faults
//
//	advance DURATION    runs every clock, and each timer at its deadline
//	jump NAME DURATION  moves one node's clock in a single step; see below
//	cut A B             resets the connections between two nodes
//	drop A B            loses what A sends to B, and neither notices
//	partition A B...    drops both ways between A and each of the others
//	heal                ends all drops, and resets the connections that lost bytes
//	clog A B            makes A's sockets to B take no bytes, until unclog A B
//	crash NAME          kills a node, whose disk keeps only what was synced
//	restart NAME        crashes a node if it is up, and starts it again
//
// Some timers have a random part. A script that jumps one node past the whole
// range of such a timer decides which node acts first, whatever the seed.
//
// # Output
//
//	setup               prints nothing for the rest of the block
//	hide TAG...         leaves out the lines with any of these tags
//	show TAG...         undoes hide
//
// A frame's line has the tags "frames" and the frame's name. The opening or end
// of a connection has "connections", and anything between two brokers "members".
// What a client reports apart from its subscription has "client-events". A Raft
// message also has its type, such as "MsgApp", or "raft-idle" if it carries no
// news. Three tags are hidden at first: "Heartbeat", "raft-idle" and "logs".
//
// Frames are written and printed as a name followed by the fields that are set,
// as in "Register stream=1 topic=news next=1 late". Lists are in parentheses,
// and "x*100" is a hundred bytes. A field that has its usual value is left out.
// Random numbers, such as epochs, are printed as #1, #2 and so on. The ID of a
// stored message is printed as 2.5 for the fifth message that the second
// leader stored. Each start of a single broker counts as a new leader.
//
// # Commands for one node
//
// A line that begins with a node's name goes to that node's [Program]. The
// commands are listed at the Do method of each: in broker.go, client.go,
// client_queues.go and peer.go. A test adds a kind of node by passing a [Command] to [Run].
package transcript
