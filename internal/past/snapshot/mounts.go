package snapshot

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
)

// DirName is the name of a store that no parameter has placed.
const DirName = "ovndb-snapshots"

// DirBeside returns the store of a Raft member's file. The interconnect has its own.
func DirBeside(file string, db ovn.DB) string {
	if db.IsInterconnect() {
		return filepath.Join(filepath.Dir(file), DirName+"-ic")
	}
	return filepath.Join(filepath.Dir(file), DirName)
}

// LogDirs are the last resort for a store in a container.
var LogDirs = []string{"/var/log/openvswitch", "/var/log/ovn", "/var/log"}

// Mounts is the mount table as this process sees it.
type Mounts struct {
	Table []*mountinfo.Info
	// InContainer says that the root filesystem is thrown away with the container.
	InContainer bool
}

// ReadMounts reads the mount table. Without one, everything seems to last.
func ReadMounts(inContainer bool) Mounts {
	table, _ := mountinfo.GetMounts(nil)
	return Mounts{table, inContainer}
}

// Lasts reports whether what is written under a path outlives the container and a reboot.
func (m Mounts) Lasts(path string) bool {
	mount := m.of(path)
	switch {
	case mount == nil:
		return true
	case mount.FSType == "tmpfs" || mount.FSType == "ramfs":
		return false
	case !m.InContainer:
		return true
	}
	return mount.Mountpoint != "/" && !isAnonymousVolume(mount.Root)
}

// isAnonymousVolume recognises what an image's VOLUME line makes: a new, empty
// directory for each container, named by 64 hex digits.
func isAnonymousVolume(root string) bool {
	name := filepath.Base(filepath.Dir(root))
	return filepath.Base(root) == "_data" && len(name) == 64 && strings.Trim(name, "0123456789abcdef") == ""
}

func (m Mounts) isWritable(path string) bool {
	mount := m.of(path)
	return mount == nil || !slices.Contains(strings.Split(mount.Options, ","), "ro")
}

// of returns the mount that holds a path, which need not exist yet.
func (m Mounts) of(path string) (holder *mountinfo.Info) {
	path = resolve(path)
	for _, mount := range m.Table {
		holds := path == mount.Mountpoint || strings.HasPrefix(path, strings.TrimSuffix(mount.Mountpoint, "/")+"/")
		if holds && (holder == nil || len(mount.Mountpoint) >= len(holder.Mountpoint)) {
			holder = mount
		}
	}
	return holder
}

func resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil || path == filepath.Dir(path) {
		return resolved
	}
	return filepath.Join(resolve(filepath.Dir(path)), filepath.Base(path))
}

// StoreDirs lists the directories where a store may be, the best first. New
// snapshots go to the first; the others may hold those of an earlier image.
func (m Mounts) StoreDirs(files dbfile.Files) (dirs []string) {
	// Pacemaker maps /var/log of every bundle to the host, so there is always a place.
	parents := slices.Concat([]string{filepath.Dir(files.Paths()[ovn.NB])}, files.Layout.OtherDirs,
		[]string{files.Layout.LogDir}, LogDirs)
	if !m.InContainer {
		parents = parents[:1]
	}
	for i, parent := range parents {
		// The bundle's own /var/log comes last: it changes with the replica's number.
		_, missing := os.Stat(parent)
		if mount := m.of(parent); i > 0 && (missing != nil || mount != nil && mount.Mountpoint == "/var/log" && i < len(parents)-1) {
			continue
		}
		if m.Lasts(parent) && m.isWritable(parent) {
			dirs = append(dirs, resolve(filepath.Join(parent, DirName)))
		}
	}
	if len(dirs) == 0 {
		return []string{filepath.Join(parents[0], DirName)}
	}
	return dirs
}
