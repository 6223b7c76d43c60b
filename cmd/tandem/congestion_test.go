package main

import "testing"

func TestClientCommandsTakeTheirCongestionControlFromAFlagOrAVariable(t *testing.T) {
	t.Setenv("TANDEM_CONGESTION", "warp")
	for _, args := range [][]string{{"pub", "a", "b"}, {"cluster", "status"}} {
		args = append(args, "--broker", "ipc://"+t.Name())
		runTandem(t, statusBadInput, args...).awaitStderr(`invalid congestion control "warp"`)
		runTandem(t, statusBadInput, append(args, "--congestion", "impulse")...).awaitStderr(`invalid congestion control "impulse"`)
	}
}
