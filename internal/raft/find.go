package raft

import (
	"path/filepath"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// HostDir is where an OSP17 controller has the files, sockets and run state of its containers.
const HostDir = "/var/lib/openvswitch/ovn"

// RunState is what a running node leaves for an operator's commands.
type RunState struct {
	Config Config          `json:"config"`
	Stores snapshot.Stores `json:"stores"`
}

// RunFile returns the path of the RunState, and of the lock that shows that the node runs.
func RunFile(layout ovn.Layout, db ovn.DB) (config, lock string) {
	return layout.RunFile("raft-" + db.Short()), layout.RunFile("raft-" + db.Short() + ".pid")
}

// Find returns a database on this node as "raft run" has left it, and false with OVN's
// usual paths if that has not run. On a container's host, the layout names the directory that is mapped into it.
func Find(layout ovn.Layout, db ovn.DB, onHost bool, retention snapshot.Retention) (n Node, hasRun bool) {
	n = Node{Config: DefaultConfig(db, layout), Layout: layout}
	path, _ := RunFile(layout, db)
	left, err := statefile.Read[RunState](path)
	hasRun = err == nil
	if hasRun {
		n.Config, n.Stores = left.Config, left.Stores
	}
	switch {
	case hasRun && onHost:
		n.ServedAs, n.Server, n.Schema = n.File, daemon.ServerIn(layout, db), ""
		n.File, n.Stores = filepath.Join(layout.DBDir, filepath.Base(n.File)), nil
	case !hasRun:
		n.findServedFile(onHost)
	}
	if n.Stores == nil {
		n.Stores = snapshot.Stores{{Dir: snapshot.DirBeside(n.File, db), Retention: retention}}
	}
	return n, hasRun
}

// findServedFile looks at what a server that ovn-ctl has started has open, which need not be the usual file.
func (n *Node) findServedFile(onHost bool) {
	if onHost {
		n.Schema = ""
	} else if n.DBFile().IsInUse() {
		return
	}
	for _, served := range n.Process().OpenPaths() {
		path := served
		if onHost {
			path = filepath.Join(n.Layout.DBDir, filepath.Base(served))
		}
		if dbfile.FileAt(path).IsInUse() && ovsdb.IsClustered(path) {
			n.File, n.ServedAs = path, served
		}
	}
}

// IsHere reports whether this node runs the database under Raft, or has a member's file of it.
func (n Node) IsHere() bool { return n.IsRun() || ovsdb.IsClustered(n.File) }

// IsRun reports whether "raft run" runs the database on this node.
func (n Node) IsRun() bool {
	_, lock := RunFile(n.Layout, n.DB)
	return process.IsLocked(lock)
}
