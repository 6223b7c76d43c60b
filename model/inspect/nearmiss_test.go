package inspect

import (
	"slices"
	"testing"

	"example.com/tandem/model/topic"
)

func TestMisspellingsAreRepaired(t *testing.T) {
	names := []string{"logs.app.error", "prices/eur", "prices/usd/bid", "tx"}
	for typed, want := range map[topic.Filter]string{
		{Pattern: "Prices/EUR"}:                         "prices/eur",
		{Pattern: "pirces/eur"}:                         "prices/eur",
		{Pattern: "priceseur"}:                          "prices/eur",
		{Pattern: "/prices/+"}:                          "prices/+",
		{Pattern: "price/#"}:                            "prices/#",
		{Pattern: "+/usd/bids"}:                         "+/usd/bid",
		{Dialect: topic.AMQP, Pattern: "log.#.errors"}:  "logs.#.error",
		{Dialect: topic.Prefix, Pattern: "prises/"}:     "prices/",
		{Pattern: "weather/#"}:                          "",
		{Pattern: "ab"}:                                 "",
		{Dialect: topic.AMQP, Pattern: "a.b.#.c.d.e.f"}: "",
	} {
		got := ""
		if found := misspellings(typed, names); len(found) > 0 {
			got = found[0].pattern
		}
		if got != want {
			t.Errorf("%v is repaired to %q, want %q", typed, got, want)
		}
	}
}

func TestOtherDialectsAreTried(t *testing.T) {
	for typed, want := range map[topic.Filter]topic.Filter{
		{Pattern: "logs.#"}:                       {Dialect: topic.AMQP, Pattern: "logs.#"},
		{Pattern: "logs/+/error"}:                 {Dialect: topic.AMQP, Pattern: "logs.*.error"},
		{Pattern: "prices/*"}:                     {Pattern: "prices/+"},
		{Pattern: "prices.>"}:                     {Pattern: "prices/#"},
		{Pattern: "pri*"}:                         {Dialect: topic.Prefix, Pattern: "pri"},
		{Dialect: topic.Prefix, Pattern: "1001 "}: {Dialect: topic.Prefix, Pattern: "1001"},
	} {
		if others := translations(typed); !slices.Contains(others, want) || slices.Contains(others, typed) {
			t.Errorf("%v is tried as %v, which should have %v", typed, others, want)
		}
	}
}
