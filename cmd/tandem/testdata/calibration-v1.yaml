version: 1
cores: 2
variation: 16%
tick: 4ms              # the kernel's timer period
wake: 58.593µs         # waking a sleeping thread
resume: 11.442µs       # a process's way out of sleep
suspend: 11.442µs      # its way back
upkeep: 318ns          # what its runtime does afterwards
read: 3.464µs          # each read
write: 3.464µs         # each write
packet-out: 3.464µs    # each packet sent
packet-in: 8.178µs     # each packet received
message: 283ns         # each message published or delivered
kib: 96ns              # each KiB read or written
chill: 252.974µs       # what housekeeping adds to a process's next run
chill-every: 356ms     # how often it does so
