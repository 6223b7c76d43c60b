package disk

import (
	"math/rand/v2"
	"slices"
	"testing"

	"example.com/tandem/model/machine"
)

func do(d *Disk, choose Chooser, request machine.DiskRequest) *machine.DiskResult {
	d.Submit(&request)
	return d.Step(choose).Disk
}

func put(key string, sync bool) machine.DiskRequest {
	request := machine.DiskRequest{Op: machine.DiskWrite, Sync: sync}
	request.Changes.Add(machine.Put, []byte(key), nil)
	return request
}

func keysOf(pairs machine.Changes) (keys string) {
	for pair, ok := pairs.Next(); ok; pair, ok = pairs.Next() {
		keys += string(pair.Key)
	}
	return keys
}

func TestEachFaultKeepsWhatWasSyncedAndItsOwnChoiceOfTheRest(t *testing.T) {
	for name, c := range map[string]struct {
		fault func(*Disk, Chooser)
		want  []string
	}{
		"crash":      {(*Disk).Crash, []string{"abc", "abcd", "abcde"}},
		"power loss": {(*Disk).PowerLoss, []string{"a", "ab", "abc", "abcd", "abcde"}},
		"failed sync": {func(d *Disk, choose Chooser) {
			d.FailNextSync()
			if do(d, choose, put("f", true)).Failure != FailedSync || do(d, choose, put("g", true)).Failure == "" {
				t.Error("a request succeeded between a failure and Reopen")
			}
			do(d, choose, machine.DiskRequest{Op: machine.DiskReopen})
		}, []string{"a", "ab", "abc", "abcd", "abcde", "abcdef"}},
	} {
		var outcomes []string
		for seed := range uint64(200) {
			d, choose := &Disk{}, rand.New(rand.NewPCG(seed, 0))
			for _, key := range "abcde" {
				do(d, choose, put(string(key), key == 'a'))
			}
			c.fault(d, choose)
			outcomes = append(outcomes, keysOf(d.Contents([]byte("a"), []byte("z"))))
		}
		slices.Sort(outcomes)
		if !slices.Equal(slices.Compact(outcomes), c.want) {
			t.Errorf("%s left %q, want %q", name, slices.Compact(outcomes), c.want)
		}
	}
}
