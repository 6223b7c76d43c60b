package suite

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
)

// Shrink returns the simplest plan that it can find, before ctx ends, which
// violates the same guarantee. It works on the plan's JSON, so it serves every
// suite, and a failure file as well as a seed.
func (s *Suite) Shrink(ctx context.Context, failure *Failure) *Failure {
	k := &shrinker{ctx: ctx, suite: s, best: failure}
	decoder := json.NewDecoder(bytes.NewReader(failure.Plan))
	decoder.UseNumber()
	if decoder.Decode(&k.root) != nil || failure.Violation.Inconclusive {
		return failure
	}
	for before := (*Failure)(nil); before != k.best; {
		before = k.best
		k.simplify(k.root, func(value any) { k.root = value })
	}
	return k.best
}

type shrinker struct {
	ctx   context.Context
	suite *Suite
	root  any
	best  *Failure
}

// stillFails runs the plan as it now stands, and keeps it if it fails alike.
func (k *shrinker) stillFails() bool {
	data, err := json.Marshal(k.root)
	if err != nil || k.ctx.Err() != nil {
		return false
	}
	plan, err := k.suite.decode(data)
	if err != nil {
		return false
	}
	outcome := k.suite.try(plan, &Trial{abandon: k.ctx.Done()})
	if v := outcome.Violation; v == nil || v.Guarantee != k.best.Violation.Guarantee || v.Inconclusive {
		return false
	}
	k.best = k.suite.Failure(k.best.Seed, plan, outcome)
	return true
}

// simplify tries simpler values in the place of value, which set fills.
func (k *shrinker) simplify(value any, set func(any)) {
	switch value := value.(type) {
	case []any:
		value = k.shorten(value, set)
		for i := range value {
			k.simplify(value[i], func(element any) { value[i] = element })
		}
	case map[string]any:
		// Lists go first, since every other try is cheaper once they are short.
		keys := slices.Sorted(maps.Keys(value))
		for _, key := range keys {
			if list, ok := value[key].([]any); ok {
				k.shorten(list, func(field any) { value[key] = field })
			}
		}
		for _, key := range keys {
			field := value[key]
			delete(value, key)
			if !k.stillFails() {
				value[key] = field
				k.simplify(field, func(field any) { value[key] = field })
			}
		}
	case json.Number:
		k.lower(value, set)
	}
}

// shorten cuts out ever smaller stretches of a list.
func (k *shrinker) shorten(list []any, set func(any)) []any {
	for size := (len(list) + 1) / 2; size > 0; size /= 2 {
		for at := len(list) - size; at >= 0; at = min(at, len(list)) - size {
			shorter := slices.Delete(slices.Clone(list), at, at+size)
			set(shorter)
			if k.stillFails() {
				list = shorter
			}
		}
	}
	set(list)
	return list
}

// lower moves a whole number towards zero, and prefers a round one.
func (k *shrinker) lower(number json.Number, set func(any)) {
	n, err := number.Int64()
	if err != nil {
		return
	}
	for _, lower := range []int64{1, n / 10, n / 2, rounded(n)} {
		if lower > 0 && lower < n {
			set(json.Number(strconv.FormatInt(lower, 10)))
			if k.stillFails() {
				return
			}
		}
	}
	set(number)
}

// rounded returns n with only its first digit, or one less if it has only one.
func rounded(n int64) int64 {
	unit := int64(1)
	for n/unit >= 10 {
		unit *= 10
	}
	if unit == 1 {
		return n - 1
	}
	return n / unit * unit
}
