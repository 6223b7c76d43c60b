package ledger

import (
	"fmt"
	"slices"

	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/wire"
)

// Each entry, each message in a schedule and each position in a journal is one reference to
// a body. The counts are on the disk, which the ledger never reads. So a command only leaves
// a note of the references that it made and gave up. The leader reads the notes in order,
// adds them to the counts, and proposes a Collect command with the result, which deletes
// the bodies that have no reference left.

const (
	blockBodies = 256
	// rangeBodies is how many consecutive bodies are worth a range deletion.
	rangeBodies = 64
	// compactBytes is how much is deleted before the disk is asked for the space, while
	// there are more notes to collect.
	compactBytes = 64 << 20
)

// Adjustment changes the number of references to Count bodies, from Body on.
type Adjustment struct {
	Body, Count uint64
	Change      int64
	// Bytes is about the size of them all.
	Bytes int64
}

func adjustmentsFields(c *wire.Codec, adjustments *[]Adjustment) {
	wire.List(c, adjustments, func(c *wire.Codec, a *Adjustment) {
		wire.Uint(c, &a.Body)
		wire.Uint(c, &a.Count)
		folded := a.Change<<1 ^ a.Change>>63 // The sign goes in the lowest bit.
		wire.Uint(c, &folded)
		if change := folded>>1 ^ -(folded & 1); change != a.Change {
			a.Change = change
		}
		wire.Uint(c, &a.Bytes)
	})
}

func (l *Ledger) refer(body uint64, change, size int64) {
	l.note(Adjustment{Body: body, Count: 1, Change: change, Bytes: size})
}

func (l *Ledger) note(a Adjustment) { l.notes = appendAdjustment(l.notes, a) }

// appendAdjustment merges what it can, so that a message for many queues, or many consecutive
// messages, take one adjustment.
func appendAdjustment(list []Adjustment, a Adjustment) []Adjustment {
	n := len(list)
	if n > 0 && list[n-1].Body == a.Body && list[n-1].Count == a.Count {
		list[n-1].Change += a.Change
		return list
	}
	if n > 1 {
		if before, last := &list[n-2], list[n-1]; before.Body+before.Count == last.Body && before.Change == last.Change {
			before.Count, before.Bytes, list = before.Count+last.Count, before.Bytes+last.Bytes, list[:n-1]
		}
	}
	return append(list, a)
}

// storeNote follows every command.
func (l *Ledger) storeNote() {
	if len(l.notes) > 0 {
		put(l, numberKey(l.key[:0], notePrefix, l.shared.nextNote), &l.notes, adjustmentsFields)
		l.shared.nextNote++
		l.notes = l.notes[:0]
	}
}

// Notes returns the numbers of the notes that have yet to be collected, from first up to end.
func (l *Ledger) Notes() (first, end uint64) { return l.shared.firstNote, l.shared.nextNote }

// NoteSpan holds the notes from first up to end.
func NoteSpan(first, end uint64) Span { return numberSpan(notePrefix, first, end) }

// Collection is the result of adding some notes to the counts.
type Collection struct {
	// NotesEnd follows the last of those notes.
	NotesEnd uint64
	Blocks   []Block
	// Freed is the bodies that have no reference left, in order. Change is not used.
	Freed []Adjustment
}

// Block is the counts for 256 bodies. It has none if all are zero.
type Block struct {
	Number uint64
	Counts []int64
}

func countsFields(c *wire.Codec, counts *[]int64) { wire.List(c, counts, wire.Uint[int64]) }

func collectionFields(c *wire.Codec, collection *Collection) {
	wire.Uint(c, &collection.NotesEnd)
	wire.List(c, &collection.Blocks, func(c *wire.Codec, b *Block) {
		wire.Uint(c, &b.Number)
		countsFields(c, &b.Counts)
	})
	adjustmentsFields(c, &collection.Freed)
}

// Tabulation works out a Collection, from a page of notes and the blocks that those touch.
type Tabulation struct {
	notesEnd uint64
	blocks   map[uint64]*tabulatedBlock
}

type tabulatedBlock struct {
	counts [blockBodies]int64
	// sizes is zero for a body that no note mentions.
	sizes [blockBodies]int64
}

// maxTabulatedBlocks is the number of blocks at which a tabulation takes no more notes.
const maxTabulatedBlocks = 256

// Tabulate begins with a read from a NoteSpan. It returns the spans to read for AddCounts.
func Tabulate(notes *Page) (t *Tabulation, spans []Span, err error) {
	t = &Tabulation{blocks: map[uint64]*tabulatedBlock{}}
	for pair, ok := notes.Pairs.Next(); ok && len(t.blocks) < maxTabulatedBlocks; pair, ok = notes.Pairs.Next() {
		var adjustments []Adjustment
		if err := wire.DecodeFields(pair.Value, &adjustments, adjustmentsFields); err != nil {
			return nil, nil, err
		}
		for _, a := range adjustments {
			t.add(a)
		}
		t.notesEnd = lastNumber(pair.Key) + 1
	}
	for _, number := range ordered.SortedKeys(t.blocks) {
		spans = append(spans, numberSpan(countsPrefix, number, number+1))
	}
	return t, spans, nil
}

func (t *Tabulation) add(a Adjustment) {
	for body := a.Body; body < a.Body+a.Count; body++ {
		block := t.blocks[body/blockBodies]
		if block == nil {
			block = new(tabulatedBlock)
			t.blocks[body/blockBodies] = block
		}
		block.counts[body%blockBodies] += a.Change
		block.sizes[body%blockBodies] = a.Bytes/int64(a.Count) + 1
	}
}

// AddCounts takes the result of one of the reads that Tabulate asked for.
func (t *Tabulation) AddCounts(page *Page) error {
	pair, found := page.Pairs.Next()
	if !found {
		return nil
	}
	var counts []int64
	err := wire.DecodeFields(pair.Value, &counts, countsFields)
	for i, count := range counts[:min(len(counts), blockBodies)] {
		t.blocks[lastNumber(pair.Key)].counts[i] += count
	}
	return err
}

// Collection returns the result, once all the counts have been added.
func (t *Tabulation) Collection() (collection Collection, err error) {
	if t.notesEnd == 0 {
		return collection, fmt.Errorf("%w: a note of references is missing", wire.ErrMalformed)
	}
	collection.NotesEnd = t.notesEnd
	for _, number := range ordered.SortedKeys(t.blocks) {
		block, used := t.blocks[number], 0
		for i, count := range block.counts {
			switch {
			case count < 0:
				return collection, fmt.Errorf("%w: body %d has lost more references than it had", wire.ErrMalformed, number*blockBodies+uint64(i))
			case count > 0:
				used = i + 1
			case block.sizes[i] > 0:
				collection.Freed = appendAdjustment(collection.Freed, Adjustment{Body: number*blockBodies + uint64(i), Count: 1, Bytes: block.sizes[i]})
			}
		}
		collection.Blocks = append(collection.Blocks, Block{number, slices.Clone(block.counts[:used])})
	}
	return collection, nil
}

func (l *Ledger) collect(collection *Collection) {
	s := &l.shared
	for ; s.firstNote < collection.NotesEnd; s.firstNote++ {
		l.erase(numberKey(l.key[:0], notePrefix, s.firstNote))
	}
	for i := range collection.Blocks {
		block := &collection.Blocks[i]
		if key := numberKey(l.key[:0], countsPrefix, block.Number); len(block.Counts) > 0 {
			put(l, key, &block.Counts, countsFields)
		} else {
			l.erase(key)
		}
	}
	for _, freed := range collection.Freed {
		l.eraseBodies(labelPrefix, freed)
		l.eraseBodies(bodyPrefix, freed)
		if s.freedBytes == 0 {
			s.freedFrom, s.freedEnd = freed.Body, freed.Body
		}
		s.freedFrom, s.freedEnd = min(s.freedFrom, freed.Body), max(s.freedEnd, freed.Body+freed.Count)
		s.freedBytes += freed.Bytes + int64(freed.Count)*storedOverheadBytes
	}
	if s.freedBytes >= compactBytes {
		l.compactBodies()
	}
}

func (l *Ledger) eraseBodies(prefix string, bodies Adjustment) {
	if bodies.Count >= rangeBodies {
		span := numberSpan(prefix, bodies.Body, bodies.Body+bodies.Count)
		l.writes.Add(machine.DeleteRange, span.From, span.To)
		return
	}
	for body := range bodies.Count {
		l.erase(numberKey(l.key[:0], prefix, bodies.Body+body))
	}
}

// bodiesReclaimable reports whether deleted bodies are worth a compaction, now that no more
// are about to follow.
func (l *Ledger) bodiesReclaimable() bool {
	return l.shared.freedBytes >= reclaimBytes && l.shared.firstNote == l.shared.nextNote
}

func (l *Ledger) compactBodies() {
	for _, prefix := range [...]string{bodyPrefix, labelPrefix} {
		span := numberSpan(prefix, l.shared.freedFrom, l.shared.freedEnd)
		l.writes.Add(machine.Compact, span.From, span.To)
	}
	l.shared.freedBytes = 0
}
