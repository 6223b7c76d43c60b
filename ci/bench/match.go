package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"runtime"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"example.com/tandem/model/topic"
)

const (
	matchSubscriptions = 1_000_000
	matchLookups       = 1_000_000
	// matchesPerUpdate is how often a subscription is removed and added again.
	matchesPerUpdate = 10
)

// matchRow compares the two indexes alone, each in a process of its own. Their
// subscriptions are made beforehand, and are not counted in the memory.
func matchRow() *row {
	r := &row{name: "Matching among a million, during updates", figures: []figure{{"thousand a second", 1, false}, {"MiB", 1, true}}}
	for _, name := range []string{"Tandem", "NATS"} {
		r.contenders = append(r.contenders, &contender{name: name, run: func(t *trial) ([]float64, int64) {
			var perSecond, bytes float64
			t.await([]string{t.self, "match", name}, "done", &perSecond, &bytes)
			return []float64{perSecond / 1e3, bytes / (1 << 20)}, 0
		}})
	}
	return r
}

// index is a subscription index, with its subscriptions known by number.
type index struct {
	add, remove func(i int) error
	match       func(name string) int
}

// subject returns the i'th topic, in four levels.
func subject(i int, separator string) string {
	return strings.Join([]string{fmt.Sprint("site", i%100), fmt.Sprint("rack", i/100%100), fmt.Sprint("host", i/10_000), "load"}, separator)
}

// pattern returns the i'th filter. A tenth have a wildcard, in varying places.
func pattern(i int, separator, one, rest string) string {
	levels := strings.Split(subject(i, separator), separator)
	switch i % 30 {
	case 0:
		levels[0] = one
	case 10:
		levels[1] = one
	case 20:
		levels[3] = rest
	}
	return strings.Join(levels, separator)
}

func tandemIndex() index {
	filters := make([]topic.Filter, matchSubscriptions)
	for i := range filters {
		filters[i].Pattern = pattern(i, "/", "+", "#")
	}
	trie := topic.NewTrie[*topic.Filter](topic.DefaultLimits())
	var found []*topic.Filter
	return index{
		add: func(i int) error { return trie.Add(filters[i], &filters[i]) },
		remove: func(i int) error {
			if !trie.Remove(filters[i], &filters[i]) {
				return errors.New("no such subscription")
			}
			return nil
		},
		match: func(name string) int { found = trie.Match(name, found[:0]); return len(found) },
	}
}

// natsIndex is generic because the sublist's subscription type is unexported.
// For the same reason its subject is set, and the result read, by reflection.
func natsIndex[S any](insert, remove func(*S) error, match func(string) *server.SublistResult) index {
	subscriptions := make([]S, matchSubscriptions)
	for i := range subscriptions {
		field := reflect.ValueOf(&subscriptions[i]).Elem().FieldByName("subject")
		*(*[]byte)(field.Addr().UnsafePointer()) = []byte(pattern(i, ".", "*", ">"))
	}
	return index{
		add:    func(i int) error { return insert(&subscriptions[i]) },
		remove: func(i int) error { return remove(&subscriptions[i]) },
		match:  func(name string) int { return reflect.ValueOf(match(name)).Elem().Field(0).Len() },
	}
}

func matchWorker(system string) error {
	var subscriptions index
	separator := "/"
	if system == "NATS" {
		list := server.NewSublistNoCache()
		subscriptions, separator = natsIndex(list.Insert, list.Remove, list.Match), "."
	} else {
		subscriptions = tandemIndex()
	}
	random, names := rand.New(rand.NewPCG(1, 1)), make([]string, matchLookups)
	for i := range names {
		names[i] = subject(random.IntN(matchSubscriptions), separator)
	}
	before := heapBytes()
	for i := range matchSubscriptions {
		if err := subscriptions.add(i); err != nil {
			return err
		}
	}
	bytes, began := heapBytes()-before, time.Now()
	for i, name := range names {
		if subscriptions.match(name) == 0 {
			return fmt.Errorf("%s matched nothing", name)
		}
		if i%matchesPerUpdate == 0 {
			changed := random.IntN(matchSubscriptions)
			if err := errors.Join(subscriptions.remove(changed), subscriptions.add(changed)); err != nil {
				return err
			}
		}
	}
	fmt.Println("done", matchLookups/time.Since(began).Seconds(), bytes)
	return nil
}

func heapBytes() uint64 {
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return memory.HeapAlloc
}
