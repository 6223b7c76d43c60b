package host

import (
	"slices"
	"testing"

	"example.com/tandem/model/machine"
)

func TestAPromotedConnectionMovesUpAndNeverBack(t *testing.T) {
	for promoted, want := range [][]machine.ConnID{{0, 1, 2, 3, 4}, {0, 1, 2, 3, 4}, {0, 2, 1, 3, 4}, {0, 3, 1, 2, 4}} {
		var q queue
		connections := []*connection{{id: 0}, {id: 1}, {id: 2}, {id: 3}}
		for _, c := range connections {
			q.push(c)
		}
		q.promote(connections[promoted], 1)
		q.push(&connection{id: 4})
		var turns []machine.ConnID
		for q.length > 0 {
			turns = append(turns, q.pop().id)
		}
		if !slices.Equal(turns, want) {
			t.Errorf("once %d is promoted the turns are %v, want %v", promoted, turns, want)
		}
	}
}
