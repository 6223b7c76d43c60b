package props

import "syscall"

var _ = syscall.Gettid
