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
	write      *write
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
	return d.readCount, d.readErr
}

func (d *directSocket) readOnce(descriptor uintptr) bool {
	into := d.buffer.borrow()
	for {
		count, errno := transfer(syscall.SYS_READ, descriptor, into)
		switch errno {
		case 0:
			d.readCount, d.readErr = count, nil
			return true
		case syscall.EINTR:
		case syscall.EAGAIN:
			d.buffer.release()
			return false
		default:
			d.readCount, d.readErr = 0, errno
			return true
		}
	}
}

// tryWrite returns how much of b the socket took at once. It leaves errors to the
// blocking write that follows any shortfall.
func (d *directSocket) tryWrite(b *write) int {
	d.write, d.written = b, 0
	_ = d.raw.Write(d.onWritable)
	d.write = nil
	return d.written
}

func (d *directSocket) writeOnce(descriptor uintptr) bool {
	b := d.write
	if len(b.unsent) == 1 {
		d.written, _ = transfer(syscall.SYS_WRITE, descriptor, b.unsent[0])
		return true
	}
	b.vectors = b.vectors[:0]
	for _, segment := range b.unsent[:min(len(b.unsent), maxVectors)] {
		vector := syscall.Iovec{Base: unsafe.SliceData(segment)}
		vector.SetLen(len(segment))
		b.vectors = append(b.vectors, vector)
	}
	d.written, _ = transfer(syscall.SYS_WRITEV, descriptor, b.vectors)
	clear(b.vectors)
	return true
}

// transfer reads or writes a descriptor that never blocks, so it need not tell
// the scheduler. Doing that would wake the runtime's monitor thread for every
// message of an otherwise idle process, and hand the processor to another
// thread in the middle of every large write.
func transfer[T byte | syscall.Iovec](call, descriptor uintptr, items []T) (int, syscall.Errno) {
	count, _, errno := syscall.RawSyscall(call, descriptor, uintptr(unsafe.Pointer(unsafe.SliceData(items))), uintptr(len(items)))
	if errno != 0 {
		return 0, errno
	}
	return int(count), 0
}
