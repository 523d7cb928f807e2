package daemon

import (
	"os"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/statefile"
)

// ovn-ctl keeps a backup's source in ovn?b-active.conf, and removes the file on the
// master. TripleO's upgrade from OSP13 stops the cluster, and takes its data from a node
// whose file does not name the VIP. So every file names it, even on a parked node, except
// from a node's promotion until the next one. A file that cannot be written fails no action.

func (s *Servers) noteMaster(db ovn.DB) { _ = os.Remove(s.Layout.ActiveConf(db)) }

func (s *Servers) noteBackup(db ovn.DB) { s.noteSource(db, s.Endpoints[db].Remote(s.MasterIP)) }

// noteParked leaves a master that steps down marked as the last one.
func (s *Servers) noteParked(db ovn.DB) {
	if !statefile.Exists(s.Layout.ActiveConf(db)) {
		s.noteSource(db, parkedSource)
	}
}

// NoteNextPromotion ends a demoted node's time as the last master.
func (s *Servers) NoteNextPromotion() {
	for _, db := range ovn.Both {
		if statefile.Exists(s.Layout.ActiveConf(db)) {
			s.noteBackup(db)
		}
	}
}

func (s *Servers) noteSource(db ovn.DB, source string) {
	_ = statefile.ReplaceVolatile(s.Layout.ActiveConf(db), 0o644, []byte(source+"\n"))
}
