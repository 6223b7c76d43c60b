package main

import "testing"

func TestLabCalibrateChecksItsFileBeforeProbing(t *testing.T) {
	runTandem(t, statusBadInput, "lab", "calibrate", "--out", t.TempDir()).awaitStderr("not a plain file")
	runTandem(t, statusBadInput, "lab", "calibrate", "--out", "none").awaitStderr("built-in constants")
	runTandem(t, statusBadInput, "lab", "calibrate", "--out", simFile(t, "")+"/below").awaitStderr("not a directory")
}
