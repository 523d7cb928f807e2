package restore

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/ovndb-ocf/ovndb-ocf/internal/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// FromJournal writes the last state with networks in this node's journal into a directory. SB's path is "" if the journal has none.
func FromJournal(ctx context.Context, h node.Host, dir string) (state journal.State, paths ovn.Pair[string], err error) {
	nb := h.Journal(ovn.NB)
	state = nb.LastWithNetworks(ctx)
	if state.Saved == nil {
		return state, paths, fmt.Errorf("the journal of %s has no state with networks; see: ovndb-ocf status", h.Name)
	}
	paths, err = nb.WritePair(ctx, state, h.Journal(ovn.SB), dir)
	return state, paths, err
}

// writeNewSB writes an SB with nothing but its global row, in the schema of another, for northd to fill.
func writeNewSB(ctx context.Context, dir, like string) (path string, err error) {
	blank, err := dbfile.ReadFile(ctx, like, nil)
	if err != nil {
		return "", err
	} else if blank.Database == nil {
		return "", fmt.Errorf("%s has no schema", like)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	path = filepath.Join(dir, ovn.SB.FileName())
	return path, dbfile.CreateChecked(path, func(w io.Writer) error {
		return ovsdb.WriteWithRow(w, blank.Schema, ovn.SB.Global())
	}, func(string) error { return nil })
}
