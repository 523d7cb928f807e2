package check

import (
	"context"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/status"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

// Node is what a check may look at.
type Node struct {
	status.Evidence
	Layout ovn.Layout
	// Servers has each database that the node has, whether or not its server runs.
	Servers []Server
	// Rows has the files of NB and SB, or nil for one that is missing or damaged.
	Rows ovn.Pair[*dbfile.Dated]
	// Dial reaches the master, or else this node's own server. DialLeader reaches the SB that northd writes to.
	Dial       func(context.Context, ovn.DB) (*ovsdb.Conn, error)
	DialLeader func(context.Context) (*ovsdb.Conn, error)
	// ManagesNorthd says that the agent's monitors keep northd running.
	ManagesNorthd bool
	// BackupSettings is the file that names the backup's place, and EnabledUnits the directory that lists systemd's services.
	BackupSettings, EnabledUnits string
	// NeutronSetting is the file that says that the host is connected to Neutron.
	NeutronSetting string
}

// Server is one database on this node.
type Server struct {
	daemon.Server
	Journal journal.Journal
	// IsWatched says that a process on this node looks for losses in it.
	IsWatched bool
	// Credentials are those of the parameters or options, as far as their paths hold here.
	Credentials daemon.Endpoint
	// IsGuarded says that this program runs the server. PlainRemote is then the listener that it keeps busy clients on, if any.
	IsGuarded   bool
	PlainRemote string

	// process is the zero ID for a server in a container beside this one. Started is zero only if none runs.
	process process.ID
	started time.Time
}

func (s *Server) find() {
	s.process, s.started = s.Process(), s.Started()
	if s.process.IsAlive() {
		s.LogFile = daemon.ServerOf(s.process, s.DB).LogFile
	}
}

func (s Server) runs() bool { return !s.started.IsZero() }

// rows asks the server for a small table. It returns none if the server does not answer.
func (s Server) rows(ctx context.Context, table string, columns ...string) ([]map[string]ovsdb.Datum, bool) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	results, err := s.Transact(ctx, ovsdb.Select(table, columns...))
	if err != nil {
		return nil, false
	}
	return results[0].Rows, true
}

// server returns the zero Server if the node does not have the database.
func (n *Node) server(db ovn.DB) Server {
	for _, s := range n.Servers {
		if s.DB == db {
			return s
		}
	}
	return Server{}
}

// hasCurrentRows reports whether both of Rows can be judged.
func (n *Node) hasCurrentRows() bool {
	return n.Rows[ovn.NB] != nil && n.Rows[ovn.SB] != nil && n.server(ovn.NB).runs() && n.server(ovn.SB).runs() && n.IsCurrent()
}

// settled returns the time of the last restart, failover, election or release of the brake. Clients need a while after each.
func (n *Node) settled() (last time.Time) {
	for _, db := range ovn.Both {
		last = latest(last, n.server(db).started)
		if rows := n.Rows[db]; rows != nil {
			last = latest(last, rows.Elected)
		}
	}
	// A follower gets the whole database from each new master.
	if nb := n.Rows[ovn.NB]; nb != nil && nb.Base > 0 {
		last = latest(last, nb.DateOf(nb.Base))
	}
	for _, event := range n.Events {
		if event.Kind == events.Promotion && event.Time.Before(n.Now) {
			last = latest(last, event.Time)
		}
	}
	if n.Brake != nil && n.Brake.Released.Before(n.Now) {
		last = latest(last, n.Brake.Released)
	}
	return last
}

// ctl returns advice that runs ovn-nbctl or its like where that can write.
func (n *Node) ctl(db ovn.DB, arguments string) Advice {
	program := "ovn-" + db.Short() + "ctl "
	if n.Raft != nil {
		return Advice{Command: program + "--no-leader-only " + arguments}
	}
	return Advice{Command: program + arguments, Where: n.View.Master()}
}
