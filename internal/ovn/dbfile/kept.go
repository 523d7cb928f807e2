package dbfile

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// KeptTime is the form of the time in a kept file's name.
const KeptTime = "20060102T150405.000Z"

// KeepAs gives the file a second name, FILE.WHY-TIME, unless it has such a name already.
// That needs no room on the disk. It returns "" if there is no file.
func (f File) KeepAs(why string) (kept string, err error) {
	if !statefile.Exists(string(f)) {
		return "", nil
	}
	for _, kept := range f.KeptAs(why) {
		if isSameFile(kept, string(f)) {
			return kept, nil
		}
	}
	kept = string(f) + "." + why + "-" + time.Now().UTC().Format(KeptTime)
	return kept, os.Link(string(f), kept)
}

// KeptAs lists the names that KeepAs has given, the oldest first.
func (f File) KeptAs(why string) (paths []string) {
	dir := filepath.Dir(string(f))
	entries, _ := os.ReadDir(dir) // a missing directory keeps nothing
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), filepath.Base(string(f))+"."+why+"-") {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// KeptMark is what is known of a kept file.
type KeptMark string

const (
	// Mended says that a server has written a sound file from its memory in its place.
	Mended KeptMark = "mended"
	// Spare says that its successor had all of its rows.
	Spare KeptMark = "spare"
)

// path is hidden, so that KeptAs and an operator's patterns pass over it.
func (m KeptMark) path(kept string) string {
	return filepath.Join(filepath.Dir(kept), "."+filepath.Base(kept)+"."+string(m))
}

// Set marks a kept file, if there is one.
func (m KeptMark) Set(kept string) {
	if kept != "" {
		_ = os.WriteFile(m.path(kept), nil, 0o600) // without the mark, the file stays
	}
}

// IsOn reports whether a kept file has the mark.
func (m KeptMark) IsOn(kept string) bool { return statefile.Exists(m.path(kept)) }

// RemoveKept deletes a kept file, with its marks and the lock that OVS's tools leave of it.
func RemoveKept(kept string) error {
	return statefile.Remove(kept, Mended.path(kept), Spare.path(kept), File(kept).Lock())
}
