package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// mark says how far the database is known to reach. Pebble takes a log or a
// manifest with a bad tail for one that a crash interrupted, and would silently
// go back in time; a mark ahead of what it finds shows that it did. The mark is
// written after a sync and is not synced itself, so it can lag but never lead.
//
// It is stored as its fields, big-endian, and then their CRC-32.
type mark struct {
	Commit   uint64
	Manifest manifestSum
}

// manifestSum is the checksum of the first Length bytes of a manifest.
type manifestSum struct {
	Number, Length uint64
	Checksum       uint32
}

const manifestName = "MANIFEST-%06d"

func (m mark) encode() []byte {
	data := binary.BigEndian.AppendUint64(make([]byte, 0, binary.Size(m)+crc32.Size), m.Commit)
	data = binary.BigEndian.AppendUint64(data, m.Manifest.Number)
	data = binary.BigEndian.AppendUint64(data, m.Manifest.Length)
	data = binary.BigEndian.AppendUint32(data, m.Manifest.Checksum)
	return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
}

// readMark returns the zero mark for one that a power loss left unreadable.
func readMark(dir string) (m mark) {
	data, _ := os.ReadFile(filepath.Join(dir, markFile))
	if _, err := binary.Decode(data, binary.BigEndian, &m); err != nil || string(m.encode()) != string(data) {
		return mark{}
	}
	return m
}

func (s manifestSum) verify(dir string) error {
	name := fmt.Sprintf(manifestName, s.Number)
	data, err := os.ReadFile(filepath.Join(dir, pebbleDir, name))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil // Either a newer one took over, or Pebble will miss it.
	case err != nil:
		return err
	case uint64(len(data)) < s.Length || crc32.ChecksumIEEE(data[:s.Length]) != s.Checksum:
		return fmt.Errorf("%s is not what was synced", name)
	}
	return nil
}

// manifestFile keeps its fuse's sum up to date.
type manifestFile struct {
	*fusedFile
	written manifestSum
}

func watchManifest(file *fusedFile, path string) vfs.File {
	var number uint64
	if _, err := fmt.Sscanf(filepath.Base(path), "MANIFEST-%d", &number); err != nil {
		return file
	}
	return &manifestFile{fusedFile: file, written: manifestSum{Number: number}}
}

func (f *manifestFile) Write(data []byte) (int, error) {
	f.written.Length += uint64(len(data))
	f.written.Checksum = crc32.Update(f.written.Checksum, crc32.IEEETable, data)
	return f.fusedFile.Write(data)
}

func (f *manifestFile) Sync() error {
	err := f.fusedFile.Sync()
	if synced := f.written; f.fuse.blown() == nil {
		f.fuse.manifest.Store(&synced)
	}
	return err
}
