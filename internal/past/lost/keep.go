package lost

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// RowsName is the file, in the snapshot that keeps them, that lists the lost rows as "diff --json" would.
const RowsName = "lost-rows.json"

type rowsFile struct {
	Version int                `json:"v"`
	Tables  []dbfile.TableDiff `json:"tables"`
}

// Keep marks the snapshot of a copy as holding some writes, so that it is not pruned until an operator dismisses them.
// It can be repeated: a snapshot keeps the mark that it has.
func Keep(saved snapshot.Snapshot, writes Writes) (guard.LostWrites, error) {
	if saved.Dir == "" {
		return guard.LostWrites{}, errors.New("there is no snapshot of the copy")
	}
	if saved.Lost != nil {
		return *saved.Lost, nil
	}
	rows := rowsFile{1, dbfile.ByTable(ovn.NB.In(saved.Copy.Interconnect).Name(), writes.Rows)}
	err := statefile.Replace(filepath.Join(saved.Dir, RowsName), 0o600, func(w io.Writer) error {
		return json.MarshalWrite(w, rows, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
	})
	if err != nil {
		return guard.LostWrites{}, err
	}
	sum := sha256.Sum256(fmt.Append(nil, saved.Node, "/", saved.ID))
	loss := guard.LostWrites{
		ID:   guard.LossID(fmt.Sprintf("%x", sum[:4])),
		Rows: len(writes.Rows), AtMost: writes.AtMost, Unlikely: writes.Unlikely,
		Node: saved.Node, Snapshot: saved.Dir, Found: time.Now().UTC().Truncate(time.Second),
	}
	return loss, saved.MarkLost(loss)
}

// RowsOf reads back the writes that a snapshot holds, with the fork as side A.
func RowsOf(saved snapshot.Snapshot, schema *ovsdb.Schema) (writes []ovsdb.Difference, err error) {
	type tables []struct {
		Table string `json:"table"`
		Rows  []struct {
			UUID string         `json:"uuid"`
			A    jsontext.Value `json:"a"`
			B    jsontext.Value `json:"b"`
		} `json:"rows"`
	}
	path := filepath.Join(saved.Dir, RowsName)
	file, err := statefile.Read[struct {
		Tables tables `json:"tables"`
	}](path)
	if err != nil {
		return nil, err
	}
	for _, table := range file.Tables {
		for _, row := range table.Rows {
			id, _ := ovsdb.ParseUUID(row.UUID) // the server refuses the zero UUID
			var sides [2]ovsdb.Row
			for i, text := range []jsontext.Value{row.A, row.B} {
				if text == nil {
					continue
				}
				sides[i], err = schema.ParseRow(table.Table, text)
				if err != nil {
					return nil, fmt.Errorf("%s: the %s %.8s does not fit the live schema: %w", path, table.Table, row.UUID, err)
				}
			}
			writes = append(writes, ovsdb.DifferenceOf(table.Table, id, sides[0], row.A != nil, sides[1], row.B != nil))
		}
	}
	return UsersRows(writes), nil
}

// In lists the losses that some snapshots hold, dismissed or not.
func In(snapshots []snapshot.Snapshot) (losses []guard.LostWrites) {
	for _, s := range snapshots {
		if s.Lost != nil {
			losses = append(losses, *s.Lost)
		}
	}
	return losses
}

// Open lists the losses that a node's snapshots hold, and that nobody has dismissed. It leaves the others to the retention.
// The database, whose list is published, has the last word: a failover can lose a dismissal like any other write.
func Open(snapshots []snapshot.Snapshot, published []guard.LostWrites) (open []guard.LostWrites) {
	for _, s := range snapshots {
		if s.Lost == nil {
			continue
		}
		loss := *s.Lost
		if at := slices.IndexFunc(published, func(p guard.LostWrites) bool { return p.ID == loss.ID }); at >= 0 {
			loss.Dismissed, loss.Undone = published[at].Dismissed, published[at].Undone
		}
		// Until the mark is on disk the loss stays listed, so that the database goes on remembering the dismissal.
		if loss.Dismissed != s.Lost.Dismissed && s.MarkLost(loss) != nil {
			loss = *s.Lost
		}
		if !loss.Dismissed {
			open = append(open, loss)
		}
	}
	return open
}
