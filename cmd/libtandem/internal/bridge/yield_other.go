//go:build !linux

package bridge

const canYield = false

func yield() {}
