//go:build compat

package compat

import "testing"

func TestRetainedMessagesBesideARelease(t *testing.T) {
	eachPairing(t, func(t *testing.T, p pairing) {
		b := startBroker(t, p.broker, p.mode)
		defer b.stop()
		if p.broker != current {
			b.client(p.other).start("pub", "--retain", "config", "x").fails("too old")
			b.client(p.other).start("pub", "--will-topic", "gone", "t", "x").fails("too old")
			return
		}
		b.client(p.broker).run("pub", "--retain", "config", "kept")
		released := b.client(p.other).subscribe("config", 1)
		b.client(p.broker).run("pub", "--retain", "config", "live")
		got, _ := onTopic(t, released.succeeds(), "config")
		expectSame(t, "what a released subscriber gets", got, []string{"live"})
	})
}
