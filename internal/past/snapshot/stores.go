package snapshot

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/pattern"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/usage"
)

// Stores is where a node has snapshots. New ones go to the first.
type Stores []Store

// StoresIn returns a store for each directory, in order. One that has several names,
// as when a bundle maps it to /etc/ovn and to /run/ovn, counts under its first.
func StoresIn(dirs []string, retention Retention) (stores Stores) {
	seen := map[string]bool{}
	for _, dir := range dirs {
		if id := identify(dir); dir != "" && !seen[id] {
			stores, seen[id] = append(stores, Store{dir, retention}), true
		}
	}
	return stores
}

// identify tells directories apart, even those that do not exist yet.
func identify(dir string) string {
	if id := dbfile.FileID(dir); id != "" || dir == filepath.Dir(dir) {
		return id
	}
	return identify(filepath.Dir(dir)) + "/" + filepath.Base(dir)
}

// Dirs lists their directories.
func (s Stores) Dirs() (dirs []string) {
	for _, store := range s {
		dirs = append(dirs, store.Dir)
	}
	return dirs
}

// List is Store.List of them all.
func (s Stores) List() (all []Snapshot, faults []error) {
	for _, store := range s {
		snapshots, more := store.List()
		all, faults = append(all, snapshots...), append(faults, more...)
	}
	sortNewestFirst(all)
	return all, faults
}

// Openable leaves out the faults, which "snapshot verify" reports.
func (s Stores) Openable() []Snapshot {
	all, _ := s.List()
	return all
}

func sortNewestFirst(snapshots []Snapshot) {
	slices.SortFunc(snapshots, func(a, b Snapshot) int { return cmp.Or(b.Taken.Compare(a.Taken), cmp.Compare(b.ID, a.ID)) })
}

var nameForm = pattern.Lazy(`(?i)^\s*(latest|before-loss|[0-9]+(t[0-9.]*(z[a-z-]*)?)?)\s*$`)

// IsName reports whether a word has the form of a name that Find takes, and no file is called so.
func IsName(word string) bool {
	_, err := os.Lstat(word)
	return err != nil && nameForm().MatchString(word)
}

// Find takes an ID, the start of one, or a directory. It takes "latest" for the newest snapshot that is good, or that has
// the wanted databases if any are named, and "before-loss" for the newest of the moment before a loss.
func (s Stores) Find(name string, wanted ...ovn.DB) (Snapshot, error) {
	name = strings.TrimSpace(name)
	if strings.Contains(name, "/") || IsIn(name) {
		found, err := Open(filepath.Clean(name))
		if err != nil {
			return found, usage.Errorf("%s is not a snapshot's directory: %w", name, err)
		}
		return found, nil
	}
	isNamed, isWord := map[string]func(Snapshot) bool{
		"latest":      func(s Snapshot) bool { return s.IsGood(wanted...) },
		"before-loss": func(s Snapshot) bool { return s.Reason == BeforeLoss && (len(wanted) == 0 || s.IsGood(wanted...)) },
	}[strings.ToLower(name)]
	if !isWord {
		isNamed = func(s Snapshot) bool {
			return name != "" && strings.HasPrefix(strings.ToLower(s.ID), strings.ToLower(name))
		}
	}
	matches := slices.DeleteFunc(s.Openable(), func(s Snapshot) bool { return !isNamed(s) })
	switch {
	case len(matches) == 0:
		return Snapshot{}, usage.Errorf("no snapshot matches %q; see: ovndb-ocf snapshot list", name)
	case !isWord && matches[len(matches)-1].ID != matches[0].ID:
		return Snapshot{}, usage.Errorf("%q matches both %s and %s", name, matches[0].ID, matches[len(matches)-1].ID)
	}
	return matches[0], nil
}
