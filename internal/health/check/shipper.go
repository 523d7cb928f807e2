package check

import (
	"cmp"
	"context"
	"os"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/health/status"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup"
)

// shipper says when a backup's place lacks this node's writes.
type shipper struct{}

// shipperStart is how long an operator may take between naming a place and starting the service.
const shipperStart = 5 * time.Minute

var (
	backupLate      = metric("backup_late", "Whether the place lacks writes that it should have by now.", "place")
	backupCaughtUp  = metric("backup_caught_up_timestamp_seconds", "When the place last had every write of this node, or 0.", "place")
	backupLastWrite = metric("backup_last_write_timestamp_seconds", "When this node last shipped a write, or 0.", "place")
	backupVerified  = metric("backup_verified_timestamp_seconds", "When any host last verified the place, or 0.", "place")
)

func (shipper) Describe() Description {
	alerts := []string{"OVNDBBackupLate", "OVNDBBackupUnverified"}
	return Description{"unshipped", alerts, []status.Metric{backupLate, backupCaughtUp, backupLastWrite, backupVerified}}
}

func (c shipper) Run(_ context.Context, n *Node, r *Report) {
	for _, p := range n.Backups {
		r.Flag(backupLate, p.IsLate(n.Now), p.Place)
		r.Sample(backupCaughtUp, max(p.CaughtUp.Unix(), 0), p.Place)
		r.Sample(backupLastWrite, max(p.LastWrite.Unix(), 0), p.Place)
		r.Sample(backupVerified, max(p.Verified.Unix(), 0), p.Place)
		if p.IsLate(n.Now) {
			why := cmp.Or(p.Fault, `"backup run" does not run, or hangs`)
			r.Problem(status.Warning, Advice{"systemctl status ovndb-backup", n.Node},
				"the backup from %s to %s is %v behind: %s; if that place is no longer used, remove %s",
				n.Node, p.Place, p.Behind(n.Now).Round(time.Second), why, p.File)
		}
	}
	if place := c.unusedPlace(n); place != "" {
		r.Flag(backupLate, true, place)
		r.Problem(status.Warning, Advice{"systemctl enable --now ovndb-backup", n.Node},
			"%s names the backup %s, and %s has never shipped to it", n.BackupSettings, place, n.Node)
	}
}

// unusedPlace returns the one that the settings name, if this node has served for a while and has shipped nowhere.
func (shipper) unusedPlace(n *Node) string {
	nb := n.server(ovn.NB)
	settings, err := os.Stat(n.BackupSettings)
	if err != nil || len(n.Backups) > 0 || !nb.runs() || n.Now.Sub(latest(settings.ModTime(), nb.started)) < shipperStart {
		return ""
	}
	return backup.PlaceIn(n.BackupSettings)
}
