package main

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/snapshot"
)

// shelf is the snapshots that an operator's command can reach.
type shelf struct {
	site
	// stores has the one for new snapshots first.
	stores []snapshot.Store
}

func newShelf(s site, dir string) shelf {
	var dirs []string
	if bundle, onHost := s.bundle(); dir != "" {
		dirs = []string{dir}
	} else if onHost {
		dirs = bundle.SnapshotDirs(s.config.SnapshotDir)
	} else {
		return shelf{s, s.replica().vault.Stores()}
	}
	return shelf{s, snapshot.StoresIn(dirs, s.config.Retention)}
}

func (s shelf) dirs() (dirs []string) {
	for _, store := range s.stores {
		dirs = append(dirs, store.Dir)
	}
	return dirs
}

func (s shelf) list() (all []snapshot.Snapshot, faults []error) {
	for _, store := range s.stores {
		snapshots, more := store.List()
		all, faults = append(all, snapshots...), append(faults, more...)
	}
	snapshot.SortNewestFirst(all)
	return all, faults
}

// find takes "latest" for the newest snapshot that is good, or that has the wanted databases if any are named,
// and "before-loss" for the newest of the moment before a loss.
func (s shelf) find(name string, wanted ...ovn.DB) (snapshot.Snapshot, error) {
	if name = strings.TrimSpace(name); strings.Contains(name, "/") || snapshot.IsIn(name) {
		found, err := snapshot.Open(filepath.Clean(name))
		if err != nil {
			return found, usageError("%s is not a snapshot's directory: %v", name, err)
		}
		return found, nil
	}
	all, _ := s.list() // "verify" reports those that cannot be opened
	isNamed, isWord := map[string]func(snapshot.Snapshot) bool{
		"latest":      func(s snapshot.Snapshot) bool { return s.IsGood(wanted...) },
		"before-loss": func(s snapshot.Snapshot) bool { return s.Reason == snapshot.BeforeLoss },
	}[strings.ToLower(name)]
	if !isWord {
		isNamed = func(s snapshot.Snapshot) bool {
			return name != "" && strings.HasPrefix(strings.ToLower(s.ID), strings.ToLower(name))
		}
	}
	matches := slices.DeleteFunc(all, func(s snapshot.Snapshot) bool { return !isNamed(s) })
	switch {
	case len(matches) == 0:
		return snapshot.Snapshot{}, usageError("no snapshot matches %q; see: ovndb-ocf snapshot list", name)
	case !isWord && matches[len(matches)-1].ID != matches[0].ID:
		return snapshot.Snapshot{}, usageError("%q matches both %s and %s", name, matches[0].ID, matches[len(matches)-1].ID)
	}
	return matches[0], nil
}

// openCopy opens the node's databases, wherever they are.
func (s shelf) openCopy(c *cli.Context) (*dbfile.OpenPair, dbfile.Survey, error) {
	if bundle, onHost := s.bundle(); onHost {
		return dbfile.OpenOnHost(c.Context, bundle.DBDir())
	}
	return dbfile.OpenFiles(c.Context, s.replica().servers.Paths())
}
