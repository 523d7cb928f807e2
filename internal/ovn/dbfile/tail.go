package dbfile

import (
	"os"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// Position is a place in a log.
type Position struct {
	Inode  uint64 `json:"inode"`
	Offset int64  `json:"offset"`
}

// ChangedSince reports whether tenant data has changed since a position, and
// returns the end of the log. When it cannot tell, as after a compaction, it says yes.
func (f Files) ChangedSince(from Position) (changed bool, end Position) {
	end, known := f.File(ovn.NB).Tail(from, func(record ovsdb.Record) {
		for _, table := range record.Tables {
			changed = changed || ovn.IsTenantTable(table)
		}
	})
	return changed || !known, end
}

// EndOf returns the end of a database's log, without reading it.
func (f Files) EndOf(db ovn.DB) Position {
	info, err := os.Stat(f.Layout.File(db))
	if err != nil {
		return Position{}
	}
	return Position{Inode(info), info.Size()}
}

// Tail visits the records after a position, and says false if that is not in this log.
func (f File) Tail(from Position, visit func(ovsdb.Record)) (end Position, known bool) {
	file, info, err := ovsdb.Open(string(f))
	if err != nil {
		return Position{}, false
	}
	defer file.Close()
	end = Position{Inode(info), info.Size()}
	if end.Inode != from.Inode || end.Offset < from.Offset {
		return end, false
	}
	if offset, err := ovsdb.Tail(file, from.Offset, end.Offset, visit); err == nil {
		return Position{end.Inode, offset}, true
	}
	return end, false
}
