package dbfile

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// Files is a node's copy on disk.
type Files struct{ Layout ovn.Layout }

// File returns one of the two.
func (f Files) File(db ovn.DB) File { return FileAt(f.Layout.File(db)) }

// Path returns where a database really is.
func (f Files) Path(db ovn.DB) string { return string(f.File(db)) }

// Paths returns where the databases really are.
func (f Files) Paths() ovn.Pair[string] { return ovn.Pair[string]{f.Path(ovn.NB), f.Path(ovn.SB)} }

// sidecar returns the path of one of the agent's files that belong to the copy.
func (f Files) sidecar(name string) string {
	return filepath.Join(filepath.Dir(f.Path(ovn.NB)), "ovndb-ocf."+name)
}

// Installed reads the schemas of this OVN.
func (f Files) Installed() (schemas ovn.Pair[*ovsdb.Schema], err error) {
	err = ovn.OnBoth(func(db ovn.DB) (err error) {
		schemas[db], err = ovsdb.ReadSchema(f.Layout.Schema(db))
		return err
	})
	return schemas, err
}

func statOf(info fs.FileInfo) *syscall.Stat_t { return info.Sys().(*syscall.Stat_t) }

func inodeOf(info fs.FileInfo) uint64 { return statOf(info).Ino }

// FileID tells one file from another, through any bind mount. It is empty for a missing file.
func FileID(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	return fmt.Sprint(statOf(info).Dev, ":", inodeOf(info))
}

func isSameFile(a, b string) bool {
	aInfo, aErr := os.Stat(a)
	bInfo, bErr := os.Stat(b)
	return aErr == nil && bErr == nil && os.SameFile(aInfo, bInfo)
}
