package node

import (
	"path/filepath"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// site is where some deployment keeps a member. It changes the usual layout, and returns the member's file.
type site struct {
	place func(layout *ovn.Layout, db ovn.DB) (file string)
	// isOnHost says that the servers run in a container or a snap, with programs and schemas of their own.
	isOnHost bool
}

// sites are looked at, in this order, on a node that has no member in the usual place.
var sites = []site{
	{inOSP17, true},
	{inMicroOVN, true},
	{inKollaContainer, false},
	{inKollaVolumes("/var/lib/docker/volumes"), true},
	{inKollaVolumes("/var/lib/containers/storage/volumes"), true},
}

func inOSP17(layout *ovn.Layout, db ovn.DB) string {
	layout.DBDir, layout.RunDir = raft.HostDir, raft.HostDir
	return layout.File(db)
}

func inMicroOVN(layout *ovn.Layout, db ovn.DB) string {
	const common = "/var/snap/microovn/common"
	layout.DBDir, layout.RunDir, layout.LogDir = common+"/data/central/db", common+"/run/ovn", common+"/logs"
	return layout.File(db)
}

func kollaFile(dir string, db ovn.DB) string { return filepath.Join(dir, "ovn"+db.Short()+".db") }

func inKollaContainer(layout *ovn.Layout, db ovn.DB) string {
	layout.DBDir = "/var/lib/openvswitch/ovn-" + db.Short()
	return kollaFile(layout.DBDir, db)
}

// inKollaVolumes reaches the sockets through the server's process, since no volume has them.
func inKollaVolumes(volumes string) func(*ovn.Layout, ovn.DB) string {
	return func(layout *ovn.Layout, db ovn.DB) string {
		layout.DBDir = filepath.Join(volumes, "ovn_"+db.Short()+"_db", "_data")
		file := kollaFile(layout.DBDir, db)
		layout.RunDir = process.LockHolder(dbfile.File(file).Lock()).Reach("/run/ovn")
		return file
	}
}

// findElsewhere returns the members of the first site that has any.
func findElsewhere(usual ovn.Layout, retention snapshot.Retention) (Members, bool) {
	for _, site := range sites {
		m := Members{found: make([]raft.Node, len(ovn.All)), hasRun: make([]bool, len(ovn.All))}
		for _, db := range ovn.All {
			layout := usual
			file := site.place(&layout, db)
			m.found[db], m.hasRun[db] = raft.Find(layout, db, site.isOnHost, retention)
			if !m.hasRun[db] && !statefile.Exists(m.found[db].File) {
				m.found[db].File = file
			}
		}
		if m.areHere() {
			return m, true
		}
	}
	return Members{}, false
}
