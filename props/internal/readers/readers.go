// Package readers checks the model's pure functions, which need no network: filters,
// permissions, codecs, quantities, YAML files and settings. Each is given random
// input, and its answer is compared with a plain reference or with the value that the
// input was written from.
package readers

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"

	"pgregory.net/rapid"

	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/suite"
)

// Suite is the suite called "readers".
var Suite = suite.New(suite.Definition[plan]{Name: "readers", Draw: draw, Check: plan.check, Run: run})

// Faithful says that a pure function gives the answer that the manual does.
const Faithful = "reads-faithfully"

// plan names the subjects to try. Each draws its input from the seed alone, so a
// failure shrinks to one subject.
type plan struct {
	Seed     uint64   `json:"seed,omitempty"`
	Subjects []string `json:"subjects,omitempty"`
}

type subject struct {
	name string
	try  func(*trial)
	// times evens out the subjects' costs.
	times int
}

var subjects = []subject{
	{"filters", tryFilters, 20}, {"trie", tryTrie, 1}, {"index", tryIndex, 1},
	{"scopes", tryScopes, 3}, {"policy", tryPolicy, 2},
	{"frames", tryFrame, 10}, {"splitter", trySplitter, 3}, {"records", tryRecord, 4}, {"batches", tryBatch, 4}, {"bundles", tryBundle, 2}, {"changes", tryChanges, 2},
	{"names", tryNames, 1}, {"units", tryUnits, 3}, {"yaml", tryYAML, 2}, {"settings", trySettings, 4}, {"defaults", tryDefaults, 1},
}

func draw(t *rapid.T) plan {
	p := plan{Seed: rapid.Uint64().Draw(t, "seed") ^ rapid.Uint64().Draw(t, "more")*0x9e3779b97f4a7c15}
	for _, s := range subjects {
		p.Subjects = append(p.Subjects, s.name)
	}
	return p
}

func (p plan) check() error {
	for _, name := range p.Subjects {
		if !slices.ContainsFunc(subjects, func(s subject) bool { return s.name == name }) {
			return fmt.Errorf("no subject is called %q", name)
		}
	}
	return nil
}

func run(p plan, t *suite.Trial) *guarantee.Violation {
	for _, s := range subjects {
		if slices.Contains(p.Subjects, s.name) {
			random := rand.New(rand.NewPCG(p.Seed, 0))
			for range s.times {
				s.try(&trial{Dice: random.IntN, random: random, parent: t, subject: s.name})
			}
		}
	}
	return nil
}

// trial is one try of one subject.
type trial struct {
	suite.Dice
	random  *rand.Rand
	parent  *suite.Trial
	subject string
}

func pick[T any](t *trial, choices ...T) T { return suite.Pick(t.Dice, choices...) }

// require ends the run unless ok.
func (t *trial) require(ok bool, format string, args ...any) {
	if !ok {
		t.parent.Failf(Faithful, t.subject, "%.600s", fmt.Sprintf(format, args...))
	}
}

// equal ends the run unless the result of a call, which format describes, is the one wanted.
func (t *trial) equal(got, want any, format string, args ...any) {
	if !reflect.DeepEqual(got, want) {
		t.require(false, "%.200s is %.200s, and should be %.200s", fmt.Sprintf(format, args...), fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

// refused ends the run unless err is a refusal that mentions the cause.
func (t *trial) refused(err error, cause, input string) {
	t.require(err != nil && strings.Contains(err.Error(), cause), "%.200q should be refused with %q, and the error is %v", input, cause, err)
}

// bytes returns random bytes, whose number is often near one at which an encoding changes.
func (t *trial) bytes() []byte {
	data := make([]byte, pick(t, 0, 1, t.Dice(8), t.Dice(8), 62+t.Dice(4), 126+t.Dice(4), 240+t.Dice(20)))
	for i := range data {
		data[i] = byte(t.random.Uint32())
	}
	return data
}

// anyCase returns a word as one of the ways in which people type it.
func (t *trial) anyCase(word string) string {
	if word == "" {
		return ""
	}
	return pick(t, word, word, strings.ToUpper(word), strings.ToUpper(word[:1])+word[1:])
}
