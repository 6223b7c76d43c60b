package store

import (
	"errors"
	"io"
	"io/fs"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// The system can fail to read a sound file, for want of descriptors or memory, or while a
// device is away. Pebble often rewords such an error until it looks like damage, so failStop
// notes it where it happens. Only a file that is missing, short or wrong is damage.

// noteRead stops the file system if err is the system's and says nothing about the data.
func (f *failStop) noteRead(err error) error {
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, io.EOF) {
		f.fail(err)
	}
	return err
}

func (f *failStop) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	if file, err := f.memory.Open(name); err == nil {
		return file, nil
	}
	file, err := f.FS.Open(name, options...)
	if err != nil {
		return nil, f.noteRead(err)
	}
	if f.opened != nil {
		f.opened.Store(name, true)
	}
	return &readFile{file, f}, nil
}

func (f *failStop) Stat(name string) (vfs.FileInfo, error) {
	if info, err := f.memory.Stat(name); err == nil && !info.IsDir() {
		return info, nil
	}
	info, err := f.FS.Stat(name)
	return info, f.noteRead(err)
}

// List never fails, but finds nothing. Pebble lists its files late in opening, and if that
// fails it frees what the compactions that it has started are still using.
func (f *failStop) List(dir string) ([]string, error) {
	names, err := f.FS.List(dir)
	_ = f.noteRead(err)
	return names, nil
}

func (f *failStop) OpenDir(name string) (vfs.File, error) {
	file, err := f.FS.OpenDir(name)
	if err != nil {
		return nil, f.noteRead(err)
	}
	return &failStopFile{File: file, failStop: f}, nil
}

type readFile struct {
	vfs.File
	failStop *failStop
}

func (f *readFile) Read(buffer []byte) (int, error) {
	count, err := f.File.Read(buffer)
	return count, f.failStop.noteRead(err)
}

func (f *readFile) ReadAt(buffer []byte, offset int64) (int, error) {
	count, err := f.File.ReadAt(buffer, offset)
	return count, f.failStop.noteRead(err)
}

func (f *readFile) Stat() (vfs.FileInfo, error) {
	info, err := f.File.Stat()
	return info, f.failStop.noteRead(err)
}
