package node

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
)

// Copy is this node's NB and SB files, and the store for their snapshots.
type Copy struct {
	Node  guard.Node
	Store snapshot.Store
	Paths func() ovn.Pair[string]
	// Open opens and reads both files. The caller closes them.
	Open func(context.Context) (*dbfile.OpenPair, dbfile.Survey, error)
}

// Copy returns the pair that the command is about, wherever its files are.
func (h Host) Copy() Copy {
	return Copy{Node: h.Name, Store: h.Stores()[0], Paths: h.Journal(h.Pair()).Paths, Open: h.openCopy}
}

func (h Host) openCopy(ctx context.Context) (*dbfile.OpenPair, dbfile.Survey, error) {
	db, paths, err := h.findCopy()
	if err != nil {
		return nil, dbfile.Survey{}, err
	}
	return dbfile.OpenFilesOf(ctx, db, paths)
}

// findCopy returns NB or IC-NB, and the files of its pair.
func (h Host) findCopy() (ovn.DB, ovn.Pair[string], error) {
	if pair := h.Members().ownPair(); pair != nil {
		return pair[ovn.NB].DB, ovn.Pair[string]{pair[ovn.NB].File, pair[ovn.SB].File}, nil
	}
	if bundle, onHost := h.Bundle(); onHost {
		paths, err := dbfile.PathsOnHost(bundle.DBDir())
		return ovn.NB, paths, err
	}
	return ovn.NB, h.Replica().servers.Paths(), nil
}

// Save snapshots the node's copy, in whatever state that is.
func (c Copy) Save(ctx context.Context, reason snapshot.Reason) (snapshot.Snapshot, error) {
	pair, survey, err := c.Open(ctx)
	if err != nil {
		return snapshot.Snapshot{}, err
	}
	defer pair.Close()
	return c.Store.Take(ctx, pair, survey, c.Node, reason)
}

// CheckRoomToSave says beforehand that Save would find none.
func (c Copy) CheckRoomToSave() error {
	var survey dbfile.Survey
	for side, path := range c.Paths() {
		if info, err := os.Stat(path); err == nil {
			survey.Files[side].Length = info.Size()
		}
	}
	return c.Store.CheckRoom(survey)
}

// TakeSnapshot fails unless the snapshot would restore.
func (c Copy) TakeSnapshot(ctx context.Context) (taken snapshot.Snapshot, err error) {
	pair, survey, err := c.Open(ctx)
	if err != nil {
		return taken, err
	}
	defer pair.Close()
	taken, err = c.Store.Take(ctx, pair, survey, c.Node, snapshot.Manual)
	switch {
	case err != nil:
	case taken.ID == "" && survey.Copy.Missing != "":
		err = fmt.Errorf("there is nothing to save: %s does not exist", survey.Copy.Missing)
	case taken.ID == "":
		err = errors.New("there is nothing to save: the databases have no rows")
	case taken.Fault() != nil:
		err = fmt.Errorf("the copy would not restore, and is kept in %s only as evidence: %w; see: ovndb-ocf status",
			taken.Dir, taken.Fault())
	}
	return taken, err
}

func (c Copy) hasNetworks(ctx context.Context) bool {
	_, hasNetworks := cloudIn(ctx, c.Paths()[ovn.NB])
	return hasNetworks
}

// cloudIn only counts the rows of a file of NB. A survey of a large cloud takes several times the memory.
func cloudIn(ctx context.Context, path string) (lineage guard.Lineage, hasNetworks bool) {
	nb, err := dbfile.ReadFile(ctx, path, nil)
	if err != nil || nb.Database == nil || ovn.CountsIn(nb.Database).NBIsEmpty() {
		return "", false
	}
	return nb.Lineage, true
}
