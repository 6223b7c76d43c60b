// Package guarantee has one checker for each guarantee of live messaging. They
// read a history of what clients called and saw, and nothing of the model's
// insides. A checker accepts an interruption as the reason for a loss only if
// the history also holds a fault that could have caused that loss.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package guarantee

import (
	"bytes"
	"fmt"
	"time"

	"github.com/anishathalye/porcupine"

	"example.com/tandem/props/history"
)

// The names of the guarantees.
const (
	NoMissedJoin         = "no-missed-join"
	Ordered              = "ordered"
	Once                 = "once"
	NoSilentLoss         = "no-silent-loss"
	CleanLeave           = "clean-leave"
	LinearizableRegistry = "linearizable-registry"
	Recovers             = "recovers"
	Bounded              = "bounded"
	NeverLate            = "never-late"
	NeverWaits           = "never-waits"
	OneMember            = "one-member"
)

// Violation is a broken guarantee.
type Violation struct {
	Guarantee string `json:"guarantee"`
	Text      string `json:"text"`
	// At is when the violation showed, and Process is where.
	At      history.Time `json:"at_ns"`
	Process string       `json:"process,omitempty"`
	// Inconclusive says that a checker ran out of time. That is not a pass.
	Inconclusive bool `json:"inconclusive,omitempty"`
	// Page is the checker's own picture of the violation, in HTML, if it has one.
	Page []byte `json:"-"`
}

// Error implements error.
func (v *Violation) Error() string { return v.Guarantee + ": " + v.Text }

// Violated returns a violation of the named guarantee.
func Violated(name string, at history.Time, process, format string, args ...any) *Violation {
	return &Violation{Guarantee: name, At: at, Process: process, Text: fmt.Sprintf(format, args...)}
}

// SearchTime is how long Porcupine may search one part of a history.
const SearchTime = time.Minute

// Linearize returns nil if Porcupine finds an order of the operations that the
// model allows. Otherwise it returns a violation, whose text calls them subject.
func Linearize(name string, at history.Time, process, subject string, model porcupine.Model, operations []porcupine.Operation) *Violation {
	if porcupine.CheckOperationsTimeout(model, operations, SearchTime) == porcupine.Ok {
		return nil
	}
	result, info := porcupine.CheckOperationsVerbose(model, operations, SearchTime)
	if result == porcupine.Ok {
		return nil
	}
	violation := Violated(name, at, process, "no order of %s explains their results", subject)
	if result == porcupine.Unknown {
		violation.Text, violation.Inconclusive = fmt.Sprintf("the search for an order of %s did not end within %v", subject, SearchTime), true
	}
	var page bytes.Buffer
	if err := porcupine.Visualize(model, info, &page); err == nil {
		violation.Page = page.Bytes()
	}
	return violation
}

// Check returns the first violation in h, or nil. It adds the exemptions that it used to tally.
func Check(h *history.History, tally Tally) *Violation {
	e := index(h)
	e.Tally = tally
	// The checkers that count losses rely on the first two.
	for _, check := range []func(*indexed) *Violation{
		checkOnce, checkOrdered, checkNoMissedJoin, checkNoSilentLoss,
		checkCleanLeave, checkBounded, checkRecovers, checkLinearizableRegistry,
		checkNeverLate, checkNeverWaits, checkOneMember,
	} {
		if violation := check(e); violation != nil {
			return violation
		}
	}
	return nil
}
