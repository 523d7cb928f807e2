package ovn

import (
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
	end, known := f.tail(from, func(record ovsdb.Record) {
		for _, table := range record.Tables {
			changed = changed || IsTenantTable(table)
		}
	})
	return changed || !known, end
}

func (f Files) tail(from Position, visit func(ovsdb.Record)) (end Position, known bool) {
	file, info, err := ovsdb.Open(f.path(NB))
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
