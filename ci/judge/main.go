// Judge runs the guarantees' checkers on a history that programs in another language
// have recorded. It reads a history.History as JSON from its standard input, and exits
// with 1 if a guarantee is broken, or with 2 if it cannot read the history.
//
// The history must be of a broker with the default terms. Its times give only the order of things.
package main

import (
	"encoding/json"
	"fmt"
	"os"

	"example.com/tandem/model/wire"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/history"
)

func main() {
	recorded := history.History{Terms: wire.DefaultTerms(), Untimed: true}
	decoder := json.NewDecoder(os.Stdin)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&recorded); err != nil {
		fmt.Fprintln(os.Stderr, "reading the history:", err)
		os.Exit(2)
	}
	if violation := guarantee.Check(&recorded, guarantee.Tally{}); violation != nil {
		fmt.Println(violation)
		os.Exit(1)
	}
}
