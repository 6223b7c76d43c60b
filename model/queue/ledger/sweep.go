package ledger

import (
	"slices"

	"example.com/tandem/model/machine"
	"example.com/tandem/model/wire"
)

// A purge, a seek or a deletion takes one step, however long the backlog. If the keys that
// it gives up hold references to bodies, they are left where they are, and the queue goes on
// under a new area's number. The leader then sweeps the old area a page at a time.

// Area is the keys that begin with a prefix and a number.
type Area struct {
	prefix string
	number uint64
}

// firstArea keeps new numbers apart from the IDs of queues, which are their first areas' numbers.
const firstArea = 1 << 62

func areaFields(c *wire.Codec, a *Area) {
	c.String(&a.prefix)
	wire.Uint(c, &a.number)
}

// Span holds the area's keys.
func (a Area) Span() Span { return numberSpan(a.prefix, a.number, a.number+1) }

func (a Area) catalogKey() []byte { return numberKey([]byte(sweepPrefix), a.prefix[1:], a.number) }

// abandon leaves an area to be swept, and returns a number for its successor. In a journal,
// the positions before trimmed hold no references.
func (l *Ledger) abandon(a Area, trimmed uint64) uint64 {
	l.abandoned.Put(a, trimmed)
	put(l, a.catalogKey(), &trimmed, wire.Uint[uint64])
	l.shared.lastArea++
	return firstArea + l.shared.lastArea
}

// Abandoned returns an area that has yet to be swept.
func (l *Ledger) Abandoned() (area Area, found bool) {
	for area := range l.abandoned.All() {
		return area, true
	}
	return Area{}, false
}

// SweptPage is the first keys that are left in an abandoned area.
type SweptPage struct {
	Area Area
	// Span holds those keys, or is empty if there are no more.
	Span     Span
	Released []Adjustment
}

func sweptPageFields(c *wire.Codec, p *SweptPage) {
	areaFields(c, &p.Area)
	c.Bytes(&p.Span.From)
	c.Bytes(&p.Span.To)
	adjustmentsFields(c, &p.Released)
}

// ReadSwept works out what a read from the start of an abandoned area gives up.
func (l *Ledger) ReadSwept(area Area, page *Page, more bool) (swept SweptPage, err error) {
	swept.Area = area
	pairs := page.Pairs
	first, _ := pairs.Next()
	if area.prefix == journalPrefix {
		var extents []Extent
		extents, err = page.Extents()
		for i := range extents {
			swept.Released = appendAdjustment(swept.Released, extents[i].release(l.abandoned.Get(area)))
		}
	}
	for err == nil && len(page.Pairs) > 0 {
		var item Item
		item, err = page.Next()
		if m := item.Message; err == nil && m != nil && !item.Pointer && m.Body != 0 {
			swept.Released = appendAdjustment(swept.Released, Adjustment{Body: m.Body, Count: 1, Change: -1, Bytes: m.Size})
		}
	}
	if more {
		swept.Span = Span{slices.Clone(first.Key), slices.Clone(page.Resume)}
	}
	return swept, err
}

func (l *Ledger) sweep(page *SweptPage) {
	for _, a := range page.Released {
		l.note(a)
	}
	if len(page.Span.To) > 0 {
		l.writes.Add(machine.DeleteRange, page.Span.From, page.Span.To)
		return
	}
	span := page.Area.Span()
	l.writes.Add(machine.Reclaim, span.From, span.To)
	l.abandoned.Delete(page.Area)
	l.erase(page.Area.catalogKey())
}
