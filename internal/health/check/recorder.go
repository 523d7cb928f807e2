package check

import (
	"context"
	"path/filepath"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/status"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// recorder says when the journal is not being written. One process does that, watches for losses, and works the brake.
type recorder struct{}

const (
	watchUnit = "ovndb-watch.service"
	// recorderStart is how long after its server the recorder may start.
	recorderStart = 25 * time.Second
)

var (
	journalRecording = metric("journal_recording", "Whether this node records its journal.")
	journalPaused    = metric("journal_paused", "Whether this node's journal lacks the room to go on.")
	journalStart     = metric("journal_start_timestamp_seconds", "The earliest time in this node's journal of NB.")
	recorderStopped  = metric("recorder_stopped", "Whether the process for the journal and the brake should run here, and does not.")
)

func (recorder) Describe() Description {
	alerts := []string{"OVNDBRecorderStopped", "OVNDBJournalPaused"}
	return Description{"unrecorded", alerts, []status.Metric{journalRecording, journalPaused, journalStart, recorderStopped}}
}

func (c recorder) Run(_ context.Context, n *Node, r *Report) {
	for _, server := range n.Servers {
		if !r.HasProblem() && server.runs() && n.Now.Sub(server.started) >= recorderStart && !c.runs(n, server) {
			c.report(n, r, server)
		}
	}
	r.Flag(recorderStopped, r.HasProblem())
	j := n.Journal
	r.Flag(journalRecording, j != nil && j.Recording && !j.Paused)
	r.Flag(journalPaused, j != nil && j.Paused)
	if j == nil {
		return
	}
	r.Sample(journalStart, j.Since.Unix())
	if j.Paused && !n.Disk.IsFull() && n.Disk.State != guard.DiskLow {
		r.Problem(status.Warning, Advice{"df -h", n.Node},
			"the journal on %s is paused, so changes may not be there to undo; free some space, or raise journal_max_mb", n.Node)
	}
}

// runs is also true if the journal is turned off, which shows in a process that watches NB and does not record it.
func (recorder) runs(n *Node, s Server) bool {
	nb := n.server(ovn.NB.In(s.DB.IsInterconnect()))
	if !nb.runs() {
		return true // it is in another container, and only there can one tell whether the journal is on
	}
	isTurnedOff := nb.IsWatched && !nb.Journal.IsRecorded()
	return isTurnedOff || s.Journal.IsRecorded()
}

func (recorder) report(n *Node, r *Report, s Server) {
	const message = "nothing on %s records the journal of %v or works its brake, so a loss might be neither stopped nor undone; "
	restart := Advice{"systemctl restart " + watchUnit, n.Node}
	switch {
	case s.IsGuarded && n.Raft != nil:
		r.Problem(status.Warning, Advice{}, message+"the member starts that again, and if this stays, its log says why", n.Node, s.DB)
	case s.IsGuarded:
		r.Problem(status.Warning, Advice{}, message+"the next monitor starts the sentry again", n.Node, s.DB)
	case statefile.Exists(filepath.Join(n.EnabledUnits, watchUnit)):
		r.Problem(status.Warning, restart, message+"the service is enabled, and does not run", n.Node, s.DB)
	case statefile.Exists(s.Journal.RecorderLock()):
		r.Problem(status.Warning, restart, message+"start the service, or if it is no longer wanted, remove %s",
			n.Node, s.DB, s.Journal.RecorderLock())
	}
}
