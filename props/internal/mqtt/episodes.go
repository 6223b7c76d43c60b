package mqtt

import (
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
)

// An episode begins a plan with steps that chance would seldom put together. The first device
// reads in it, and the second writes. A Topic of zero is t/a/1, or the filter t/#.
var episodes = []func(suite.Dice, *plan) []step{
	crashAmidExchanges, crashAmidExchanges, joinAmidDirectMessages, plainBehindConfirmed,
	vanishAmidValues, expireInFlight, fallBehind, returnToFullDisk,
}

const (
	settleTime = 50 * suite.Millisecond
	// retainedFilter is the position of r/# among the filters.
	retainedFilter = 5
)

func crashAmidExchanges(d suite.Dice, p *plan) []step {
	p.Devices[0].Stored, p.Devices[1].Stored = true, true
	return []step{
		{Do: subscribe, QoS: suite.Pick[uint8](d, 1, 2, 2)},
		{Wait: settleTime, Do: publish, Node: 1, QoS: suite.Pick[uint8](d, 1, 2, 2), More: 12, Pace: suite.Millisecond},
		{Wait: d.UpTo(20 * suite.Millisecond), Do: suite.Pick(d, deploy.Crash, deploy.PowerOff), For: d.UpTo(suite.Second)},
	}
}

func joinAmidDirectMessages(d suite.Dice, _ *plan) []step {
	return []step{
		{Do: publishNative},
		{Wait: settleTime, Do: publishNative, More: 20, Pace: suite.Millisecond},
		{Wait: d.UpTo(5 * suite.Millisecond), Do: subscribe, QoS: uint8(d(3))},
		{Wait: settleTime, Do: publishNative},
	}
}

func plainBehindConfirmed(d suite.Dice, _ *plan) []step {
	return []step{
		{Do: subscribe},
		{Wait: settleTime, Do: publish, Node: 1, QoS: 1},
		{Do: publish, Node: 1, More: 12, Pace: d.UpTo(suite.Millisecond / 2)},
	}
}

func vanishAmidValues(d suite.Dice, p *plan) []step {
	p.Devices[0] = profile{Level: 1, Stored: true, Window: 1}
	return []step{
		{Do: retain, Node: 1, QoS: suite.Pick[uint8](d, 1, 2), More: 2},
		{Wait: settleTime, Do: subscribe, Topic: retainedFilter, QoS: suite.Pick[uint8](d, 1, 2)},
		{Wait: d.UpTo(15 * suite.Millisecond), Do: vanish, For: d.UpTo(settleTime)},
	}
}

func expireInFlight(_ suite.Dice, p *plan) []step {
	p.Devices[0].Stored, p.Devices[0].Expiry, p.Devices[1].Level = true, 0, 1
	return []step{
		{Do: subscribe, QoS: 2},
		{Wait: settleTime, Do: withhold, For: 2 * settleTime},
		{Do: publish, Node: 1, QoS: 2, More: 1, Expires: true},
		{Wait: settleTime, Do: vanish, For: 3 * suite.Second},
	}
}

func fallBehind(d suite.Dice, p *plan) []step {
	p.Devices[0].Stored, p.OutboxBytes, p.Shrink = false, 1, 20
	return []step{
		{Do: subscribe, QoS: 1},
		{Wait: settleTime, Do: withhold, For: d.UpTo(3 * suite.Second)},
		{Do: publish, Node: 1, QoS: 1, More: 12, Pace: suite.Millisecond},
	}
}

func returnToFullDisk(d suite.Dice, p *plan) []step {
	p.Devices[0].Will = true
	return []step{
		{Do: retain, Node: 1, QoS: 1, More: 2},
		{Wait: settleTime, Do: deploy.LowDisk, For: 3 * suite.Second},
		{Do: publish, Node: 1, QoS: 1},
		{Wait: settleTime, Do: subscribe, Topic: retainedFilter, QoS: 1},
		{Wait: settleTime, Do: vanish, For: d.UpTo(4 * suite.Second)},
	}
}
