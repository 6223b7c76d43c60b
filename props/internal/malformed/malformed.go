// Package malformed checks how brokers and clients treat peers that break the
// protocol. Each such peer must get the answer that the manual gives, and must leave
// nothing behind. Meanwhile two bystanders exchange messages, and must notice nothing.
package malformed

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"pgregory.net/rapid"

	"example.com/tandem/model/message"
	"example.com/tandem/props/suite"
)

// Suite is the suite called "malformed".
var Suite = suite.New(suite.Definition[plan]{Name: "malformed", Draw: draw, Check: plan.check, Run: runPlan})

// The promises about peers that break the protocol.
const (
	// Answered says that the peer is refused, or put up with, as the manual says.
	Answered = "bad-input-answered"
	// Contained says that nobody else is the worse for it.
	Contained = "bad-input-contained"
)

type plan struct {
	Seed    uint64       `json:"seed,omitempty"`
	Mode    message.Mode `json:"mode,omitzero"`
	Cluster bool         `json:"cluster,omitempty"`
	NoDisk  bool         `json:"no_disk,omitempty"`
	Secured bool         `json:"secured,omitempty"`
	// Offences are named, and are committed together, each by a peer of its own.
	Offences []string `json:"offences,omitempty"`
	// Lie names what a broken broker tells a client of its own, afterwards.
	Lie string `json:"lie,omitempty"`
	// Noise is the seeds of peers that say Hello and then send random frames. They come
	// only under permissions, since without those any frame may rightly affect others.
	Noise []uint32 `json:"noise,omitempty"`
}

func findOffence(name string) int {
	return slices.IndexFunc(offences, func(o offence) bool { return o.name == name })
}

func (p plan) check() error {
	if !p.Mode.Valid() {
		return errors.New("the mode is unknown")
	}
	for _, name := range p.Offences {
		if findOffence(name) < 0 {
			return fmt.Errorf("no offence is called %q", name)
		}
	}
	if p.Lie != "" && findLie(p.Lie) < 0 {
		return fmt.Errorf("no lie is called %q", p.Lie)
	}
	return suite.Within("the number of peers", len(p.Offences)+len(p.Noise), 64)
}

func draw(t *rapid.T) plan {
	p := plan{Seed: rapid.Uint64().Draw(t, "seed")}
	d := suite.Dice(rand.New(rand.NewPCG(p.Seed, rapid.Uint64().Draw(t, "dice"))).IntN)
	p.Mode, p.Cluster, p.NoDisk, p.Secured = message.Mode(d(3)), d.OneIn(4), d.OneIn(4), d.OneIn(2)
	p.Lie = suite.Pick(d, lies...).name
	for range 16 {
		if o := suite.Pick(d, offences...); !o.costly || d.OneIn(10) {
			p.Offences = append(p.Offences, o.name)
		}
	}
	for p.Secured && len(p.Noise) < 10 {
		p.Noise = append(p.Noise, uint32(d(1<<30)))
	}
	return p
}
