package bridge

import "syscall"

const canYield = true

// yield lets the system run another thread, such as the one that reads the awaited answer.
func yield() {
	_, _, _ = syscall.RawSyscall(syscall.SYS_SCHED_YIELD, 0, 0, 0) // It cannot fail on Linux.
}
