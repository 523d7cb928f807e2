package dbfile

import (
	"io/fs"
	"os"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// Live is a file that a server appends to. It stays readable after a compaction has taken its name.
type Live struct {
	*os.File
	info fs.FileInfo
}

// OpenLive opens the file that is at a path now.
func OpenLive(path string) (*Live, error) {
	file, info, err := ovsdb.Open(path)
	if err != nil {
		return nil, err
	}
	return &Live{file, info}, nil
}

// Inode returns the file's number.
func (l *Live) Inode() uint64 { return Inode(l.info) }

// Size returns its length now.
func (l *Live) Size() int64 {
	if info, err := l.Stat(); err == nil {
		return info.Size()
	}
	return l.info.Size()
}

// IsAt reports whether a path still leads to it.
func (l *Live) IsAt(path string) bool {
	info, err := os.Stat(path)
	return err == nil && os.SameFile(l.info, info)
}

// Close may be called on nil.
func (l *Live) Close() {
	if l != nil {
		l.File.Close()
	}
}
