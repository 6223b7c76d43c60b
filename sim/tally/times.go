package tally

import "time"

// Times is a set of times, in rising order.
type Times []time.Duration

// Quantile returns the least time that so many thousandths of all do not exceed, or zero if there is none.
func (t Times) Quantile(thousandths int) time.Duration {
	if len(t) == 0 {
		return 0
	}
	rank := (int64(len(t))*int64(thousandths) + 999) / 1000
	return t[max(rank, 1)-1]
}

// Mean returns the mean, or zero if there is no time.
func (t Times) Mean() time.Duration {
	// The sum is in two parts, since the plain one can overflow.
	count := time.Duration(max(len(t), 1))
	var whole, rest time.Duration
	for _, each := range t {
		whole, rest = whole+each/count, rest+each%count
	}
	return whole + rest/count
}
