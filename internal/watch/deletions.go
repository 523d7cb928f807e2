package watch

import (
	"context"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/retry"
)

// sharedTables are those of NB in which one row serves many ports. The ports' own is left out, since ordinary work is mostly there.
var sharedTables = []string{"Logical_Switch", "Logical_Router", "Port_Group", "DHCP_Options", "ACL"}

// signalDeletions has NB's server tell of each deletion from those tables, until the context ends.
// Under steady writes the file is read at each tick, and the brake should not give northd that long a lead.
func (d Database) signalDeletions(ctx context.Context, signal func()) {
	listen := func(ctx context.Context) error {
		nb, err := ovsdb.Dial(ctx, "unix", d.Socket(), nil)
		if err != nil {
			return err
		}
		defer nb.Close()
		return nb.MonitorDeletions(ctx, d.Journal.DB.Name(), sharedTables, signal)
	}
	retry.Forever(ctx, listen, retry.Every(retryInterval), func(error) {}) // the next tick reads what it misses
}
