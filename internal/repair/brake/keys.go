package brake

import (
	"fmt"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/merge"
)

// tunnelKey is that of a binding within its datapath, or of a datapath.
type tunnelKey struct {
	datapath ovsdb.Datum
	key      int
}

func tunnelKeyOf(row ovsdb.Row) tunnelKey {
	return tunnelKey{row.Get("datapath"), row.Get("tunnel_key").Int()}
}

// freeTunnelKeys gives another key to each row that comes back if its own is taken, since northd gives a new row the lowest that is free.
func freeTunnelKeys(sb *ovsdb.Database, changes []merge.Change) {
	isLive, isWanted := map[tunnelKey]bool{}, map[tunnelKey]bool{}
	for _, table := range []string{datapathTable, bindingTable} {
		for _, row := range sb.Rows(table) {
			isLive[tunnelKeyOf(row)] = true
		}
	}
	var back []*merge.Change
	for i, c := range changes {
		_, exists := sb.Row(c.Table, c.ID)
		if c.Kind == merge.Insert && !exists && (c.Table == datapathTable || c.Table == bindingTable) {
			back, isWanted[tunnelKeyOf(c.Row)] = append(back, &changes[i]), true
		}
	}
	for _, c := range back {
		old := tunnelKeyOf(c.Row)
		if !isLive[old] {
			continue
		}
		free := old
		for isLive[free] || isWanted[free] {
			free.key++
		}
		isWanted[free] = true
		c.Row = c.Row.With(c.Row.Column("tunnel_key"), ovsdb.Datum(fmt.Sprintln(free.key)))
		if c.Table == datapathTable {
			renameGroups(changes, old.key, free.key)
		}
	}
}

// renameGroups is for the port groups that come back with a datapath. Their names begin with its key.
func renameGroups(changes []merge.Change, from, to int) {
	for i, c := range changes {
		rest, isOfIt := strings.CutPrefix(string(c.Row.Get("name")), fmt.Sprintf(`"%d_`, from))
		if c.Kind == merge.Insert && c.Table == "Port_Group" && isOfIt {
			changes[i].Row = c.Row.With(c.Row.Column("name"), ovsdb.Datum(fmt.Sprintf(`"%d_%s`, to, rest)))
		}
	}
}
