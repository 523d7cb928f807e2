package loss

import (
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
)

// RepairKey is in the global row's external_ids, and changes in each transaction of an undo. A follower gets no comment to tell those by.
const RepairKey = "ovndb-ocf:repair"

// unattended begins that key's value after an undo with no operator.
const unattended = "mend-"

// MarkAsUndo returns the operation by which every node knows a transaction for an undo.
func MarkAsUndo(db ovn.DB, isUnattended bool) ovsdb.Operation {
	value := ovsdb.RandomUUID().String()
	if isUnattended {
		value = unattended + value
	}
	return ovsdb.SetKey(db.Global(), ovsdb.Where{}, "external_ids", RepairKey, value)
}

// IsRepair reports whether an entry is this program's own work.
func IsRepair(entry history.Entry) bool {
	if entry.IsNewFile || entry.IsResync {
		return false
	}
	return strings.HasPrefix(entry.Comment, "ovndb-ocf:") || IsUndo(entry)
}

// IsUndo reports whether an entry is an undo, or the sum of some transactions with one among them.
func IsUndo(entry history.Entry) bool {
	d := globalOf(entry)
	return d.InA && d.InB && ovn.Key(d.B, RepairKey) != "" && ovn.Key(d.A, RepairKey) != ovn.Key(d.B, RepairKey)
}

// IsMend is IsUndo for one with no operator.
func IsMend(entry history.Entry) bool {
	return IsUndo(entry) && strings.HasPrefix(ovn.Key(globalOf(entry).B, RepairKey), unattended)
}
