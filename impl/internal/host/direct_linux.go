package host

import (
	"io"
	"net"
	"syscall"
	"unsafe"
)

// maxVectors is the most segments that one writev takes.
const maxVectors = 1024

type writeVectors []syscall.Iovec

// directSocket uses a socket's descriptor, to write without blocking and to wait
// for input without holding a buffer. The callbacks are bound once and pass their
// arguments through fields, since a closure would be allocated for every call.
type directSocket struct {
	raw syscall.RawConn

	onReadable func(descriptor uintptr) bool
	buffer     *readBuffer
	readCount  int
	readErr    error

	onWritable func(descriptor uintptr) bool
	batch      *batch
	written    int
}

func newDirectSocket(socket net.Conn) *directSocket {
	plain, ok := socket.(syscall.Conn)
	if !ok {
		return nil
	}
	raw, err := plain.SyscallConn()
	if err != nil {
		return nil
	}
	d := &directSocket{raw: raw}
	d.onReadable, d.onWritable = d.readOnce, d.writeOnce
	return d
}

// read waits for input, and borrows the buffer only once there is some.
func (d *directSocket) read(buffer *readBuffer) (int, error) {
	d.buffer = buffer
	if err := d.raw.Read(d.onReadable); err != nil {
		return 0, err
	}
	if d.readErr == nil && d.readCount == 0 {
		return 0, io.EOF
	}
	return max(d.readCount, 0), d.readErr
}

func (d *directSocket) readOnce(descriptor uintptr) bool {
	into := d.buffer.borrow()
	for {
		d.readCount, d.readErr = syscall.Read(int(descriptor), into)
		switch errno, _ := d.readErr.(syscall.Errno); errno { //nolint:errorlint // Read does not wrap.
		case syscall.EINTR:
		case syscall.EAGAIN:
			d.buffer.giveBack()
			return false
		default:
			return true
		}
	}
}

// tryWrite returns how much of b the socket took at once. It leaves errors to the
// blocking write that follows any shortfall.
func (d *directSocket) tryWrite(b *batch) int {
	d.batch, d.written = b, 0
	_ = d.raw.Write(d.onWritable)
	d.batch = nil
	return max(d.written, 0)
}

func (d *directSocket) writeOnce(descriptor uintptr) bool {
	b := d.batch
	if len(b.unsent) == 1 {
		d.written, _ = syscall.Write(int(descriptor), b.unsent[0])
		return true
	}
	b.vectors = b.vectors[:0]
	for _, segment := range b.unsent[:min(len(b.unsent), maxVectors)] {
		vector := syscall.Iovec{Base: unsafe.SliceData(segment)}
		vector.SetLen(len(segment))
		b.vectors = append(b.vectors, vector)
	}
	count, _, errno := syscall.Syscall(syscall.SYS_WRITEV, descriptor, uintptr(unsafe.Pointer(&b.vectors[0])), uintptr(len(b.vectors)))
	if errno == 0 {
		d.written = int(count)
	}
	clear(b.vectors)
	return true
}
