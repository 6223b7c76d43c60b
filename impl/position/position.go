// Package position reads the target of a seek, for the command line and for the HTTP API.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package position

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"example.com/tandem/impl/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/units"
)

// Forms lists what Parse reads, for help and for errors.
const Forms = "start, end, a time such as 2026-01-05T09:30:00Z, a duration ago such as 10m, a message's ID, or a snapshot's name"

// leastID is below every ID that a broker gives out. A smaller number is more likely a
// date, a Unix time or a count, and would silently mean the start of the queue.
const leastID = 1 << 40

// Parse reads a position. If the text is a time, it also returns that time. A time with no
// zone is in now's. durable.CheckSnapshotName keeps snapshots' names apart from the other forms.
func Parse(text string, now time.Time) (to client.Position, at time.Time, err error) {
	text = strings.TrimSpace(text)
	switch {
	case strings.EqualFold(text, "start"):
		return client.AtStart(), at, nil
	case strings.EqualFold(text, "end"):
		return client.AtEnd(), at, nil
	case durable.CheckSnapshotName(text) == nil:
		return client.AtSnapshot(text), at, nil
	}
	if id, err := strconv.ParseUint(strings.TrimPrefix(text, client.PeerID(0).String()+"-"), 10, 64); err == nil {
		if id < leastID {
			return to, at, fmt.Errorf("%q is too small to be a message's ID; write a date as 2026-01-05, or a duration with its unit, as 10m", text)
		}
		return client.AtID(client.MessageID{Sequence: id}), at, nil
	}
	at, ok := parseTime(text, now)
	if !ok {
		return to, at, fmt.Errorf("cannot read %.80q; write %s", text, Forms)
	}
	return client.AtTime(at), at, nil
}

func parseTime(text string, now time.Time) (time.Time, bool) {
	if strings.HasPrefix(text, "+") {
		return time.Time{}, false // A duration is always in the past.
	}
	if ago, err := units.ParseDuration(strings.TrimPrefix(strings.TrimSuffix(text, " ago"), "-")); err == nil {
		return now.Add(-ago), true
	}
	// Go reads any zone's abbreviation, and takes one that it does not know for UTC.
	// Only UTC itself is therefore allowed by name.
	text = strings.ToUpper(strings.Join(strings.Fields(text), " "))
	text = strings.Replace(strings.Replace(text, "UTC", "Z", 1), "T", " ", 1)
	for _, clock := range []string{" 15:04:05", " 15:04", ""} {
		for _, zone := range []string{"", "Z07:00", " Z07:00", "Z0700", " Z0700", "Z07", " Z07"} {
			if clock == "" && zone != "" {
				continue // In 2026-01-05-10, the last number is not meant as a zone.
			}
			if at, err := time.ParseInLocation(time.DateOnly+clock+zone, text, now.Location()); err == nil {
				return at, true
			}
		}
	}
	return time.Time{}, false
}
