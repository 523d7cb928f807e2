package dbfile

import (
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// Position is a place in NB's log.
type Position struct {
	Inode  uint64 `json:"inode"`
	Offset int64  `json:"offset"`
}

// ChangedSince reports whether tenant data has changed since a position, and
// returns the end of the log. When it cannot tell, as after a compaction, it says yes.
func (f Files) ChangedSince(from Position) (changed bool, end Position) {
	end, known := f.Tail(from, func(record ovsdb.Record) {
		for _, table := range record.Tables {
			changed = changed || ovn.IsTenantTable(table)
		}
	})
	return changed || !known, end
}

// Tail visits NB's records after a position, and says false if that is not in this log.
func (f Files) Tail(from Position, visit func(ovsdb.Record)) (end Position, known bool) {
	file, info, err := ovsdb.Open(f.Path(ovn.NB))
	if err != nil {
		return Position{}, false
	}
	defer file.Close()
	end = Position{inodeOf(info), info.Size()}
	if end.Inode != from.Inode || end.Offset < from.Offset {
		return end, false
	}
	if offset, err := ovsdb.Tail(file, from.Offset, end.Offset, visit); err == nil {
		return Position{end.Inode, offset}, true
	}
	return end, false
}

// DeletedSince counts, by table, the rows that NB has lost since a position, and
// returns the end of the log. It says false if it cannot tell.
func (f Files) DeletedSince(from Position) (deleted map[string]int, end Position, known bool) {
	deleted = map[string]int{}
	end, known = f.Tail(from, func(record ovsdb.Record) {
		for i, table := range record.Tables {
			if record.Deleted[i] > 0 {
				deleted[table] += record.Deleted[i]
			}
		}
	})
	return deleted, end, known
}

// PositionAt returns a place in the NB that is open.
func (p *OpenPair) PositionAt(offset int64) Position {
	return Position{inodeOf(p.infos[ovn.NB]), offset}
}
