package flow

import (
	"math/bits"
	"time"

	"example.com/tandem/model/machine"
)

const (
	smallestClassBits = 6
	poolClasses       = 18
	// maxPoolBytes bounds the idle buffers. Beyond it they go to the collector.
	maxPoolBytes = 8 << 20
)

// Pool recycles the buffers that hold batches, so that a steady flow allocates
// nothing. Sizes go by powers of two, so a small batch that waits for a long
// time never pins a large buffer. The zero value is ready.
type Pool struct {
	free  [poolClasses][]*Buffer
	bytes int
	// used says that a buffer has been taken since trimmedAt.
	used      bool
	trimmedAt machine.Time
}

// trim gives up the idle buffers if none was wanted for a whole interval, so
// that a burst does not cost memory for ever.
func (p *Pool) trim(now machine.Time, interval time.Duration) {
	switch {
	case now.Sub(p.trimmedAt) < interval:
	case p.used:
		p.used, p.trimmedAt = false, now
	default:
		*p = Pool{trimmedAt: now}
	}
}

// Buffer is bytes with a reference count. It does not change while it is shared. The
// methods of a nil Buffer do nothing.
type Buffer struct {
	Bytes []byte

	// bundled lists the batches whose records are in Bytes, if a Bundler filled it.
	bundled []bundled

	references int
	class      int
	pool       *Pool
}

// Unpooled returns a buffer around bytes that are left to the garbage collector.
func Unpooled(bytes []byte) *Buffer { return &Buffer{Bytes: bytes, references: 1} }

func (b *Buffer) memory() int { return cap(b.Bytes) + cap(b.bundled)*bundledBytes }

// classBytes has an eighth to spare, for the framing around a payload whose
// size is a power of two.
func classBytes(class int) int { return 9 << (class + smallestClassBits - 3) }

// Get returns an empty buffer with room for size bytes, and one reference.
func (p *Pool) Get(size int) *Buffer {
	p.used = true
	class := max(0, bits.Len(uint(size))-1-smallestClassBits)
	if classBytes(class) < size {
		class++
	}
	if class >= poolClasses {
		return Unpooled(make([]byte, 0, size))
	}
	if last := len(p.free[class]) - 1; last >= 0 {
		b := p.free[class][last]
		p.free[class][last] = nil
		p.free[class] = p.free[class][:last]
		p.bytes -= b.memory()
		b.references = 1
		return b
	}
	return &Buffer{Bytes: make([]byte, 0, classBytes(class)), references: 1, class: class, pool: p}
}

// Copy returns a buffer that holds data.
func (p *Pool) Copy(data []byte) *Buffer {
	b := p.Get(len(data))
	b.Bytes = append(b.Bytes, data...)
	return b
}

// Retain adds a reference.
func (b *Buffer) Retain() {
	if b != nil {
		b.references++
	}
}

// Release removes a reference. The last one returns the buffer to its pool.
func (b *Buffer) Release() {
	if b == nil {
		return
	}
	b.references--
	if b.references < 0 {
		panic("flow: a buffer was released more often than it was held")
	}
	if p := b.pool; b.references == 0 && p != nil && p.bytes+b.memory() <= maxPoolBytes {
		clear(b.bundled)
		b.Bytes, b.bundled = b.Bytes[:0], b.bundled[:0]
		p.free[b.class] = append(p.free[b.class], b)
		p.bytes += b.memory()
	}
}
