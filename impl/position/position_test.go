package position

import (
	"strings"
	"testing"
	"time"

	"example.com/tandem/impl/client"
	"example.com/tandem/model/durable"
)

var now = time.Date(2026, 1, 5, 12, 0, 0, 0, time.FixedZone("east", 2*60*60))

func TestEachFormIsRead(t *testing.T) {
	utc := func(hour, minute int) client.Position {
		return client.AtTime(time.Date(2026, 1, 5, hour, minute, 0, 0, time.UTC))
	}
	id := client.AtID(client.MessageID{Sequence: 1099511627777})
	for want, texts := range map[client.Position][]string{
		client.AtStart(): {"start", "START"},
		client.AtEnd():   {"end", " End "},
		id:               {"broker-1099511627777", "1099511627777"},
		utc(9, 30): {
			"2026-01-05T09:30:00Z", "2026-01-05t09:30:00.000z", "2026-01-05 09:30Z", "2026-01-05 09:30:00 UTC",
			"2026-01-05T10:30:00+01:00", "2026-01-05 04:30:00 -0500", "2026-01-05 09:30:00+00",
			"2026-01-05T11:30:00", "2026-01-05  11:30",
			"30m", "-30m", "30 min ago", "0.5h",
		},
		utc(-2, 0):                     {"2026-01-05", "12h"},
		utc(10-48, 0):                  {"2d"},
		client.AtSnapshot("v2"):        {"v2"},
		client.AtSnapshot("broker-up"): {"broker-up"},
	} {
		for _, text := range texts {
			if got, at, err := Parse(text, now); got != want || err != nil {
				t.Errorf("%q gave %+v at %v, %v; want %+v", text, got, at, err, want)
			}
			if isName := durable.CheckSnapshotName(text) == nil; isName != (want == client.AtSnapshot(text)) {
				t.Errorf("whether %q can name a snapshot: %v", text, isName)
			}
		}
	}
}

func TestWhatIsAmbiguousIsRefused(t *testing.T) {
	for want, texts := range map[string][]string{
		"too small":   {"0", "10", "20260105", "1767605400", "broker-7"},
		"cannot read": {"", "01/02/2026", "09:30", "2026-13-01", "2026-01-05-10", "2026-01-05 09:30 EST", "10 parsecs", "+10m", "two words"},
	} {
		for _, text := range texts {
			if _, _, err := Parse(text, now); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q gave %v; want %q", text, err, want)
			}
		}
	}
}
