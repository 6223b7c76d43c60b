package ordered

import (
	"maps"
	"testing"

	"pgregory.net/rapid"
)

func TestMapAgreesWithGos(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var m Map[int, int]
		want, keys := map[int]int{}, rapid.IntRange(0, 12)
		t.Repeat(map[string]func(*rapid.T){
			"put": func(t *rapid.T) {
				key, value := keys.Draw(t, "key"), rapid.Int().Draw(t, "value")
				m.Put(key, value)
				want[key] = value
			},
			"delete while visiting": func(t *rapid.T) {
				divisor, visited, before := rapid.IntRange(1, 5).Draw(t, "divisor"), 0, len(want)
				for key := range m.All() {
					visited++
					if key%divisor == 0 {
						m.Delete(key)
						delete(want, key)
					}
				}
				if visited != before {
					t.Fatalf("visited %d of %d entries", visited, before)
				}
			},
			"": func(t *rapid.T) {
				key := keys.Draw(t, "key")
				_, has := want[key]
				if got := maps.Collect(m.All()); !maps.Equal(got, want) || m.Len() != len(want) || m.Get(key) != want[key] || m.Has(key) != has {
					t.Fatalf("got %v, want %v", got, want)
				}
			},
		})
	})
}

func TestRingIsAQueue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var ring Ring[int]
		pushed, popped := 0, 0
		for _, push := range rapid.SliceOf(rapid.Bool()).Draw(t, "steps") {
			if push || ring.Len() == 0 {
				ring.Push(pushed)
				pushed++
			} else if got := ring.Pop(); got == popped {
				popped++
			} else {
				t.Fatalf("popped %d, want %d", got, popped)
			}
		}
		for i := range pushed - popped {
			if *ring.At(i) != popped+i {
				t.Fatalf("At(%d) is %d, want %d", i, *ring.At(i), popped+i)
			}
		}
	})
}

func TestRecentKeepsWhatIsUsedAndForgetsTheRest(t *testing.T) {
	recent := Recent[int, int]{Limit: 4}
	recent.Put(-1, 7)
	for key := range 100 {
		recent.Put(key, key)
		if recent.Get(-1) != 7 || recent.young.Len()+recent.old.Len() > 8 {
			t.Fatalf("after %d keys: %+v", key, recent)
		}
	}
	if recent.Get(50) != 0 || recent.Get(98) != 98 {
		t.Errorf("at the end: %+v", recent)
	}
}
