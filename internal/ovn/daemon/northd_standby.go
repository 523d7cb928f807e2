package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

const (
	// resumeTimeout is short because the VIP waits for it. A standby that is still loading is worth no more than a new northd.
	resumeTimeout = time.Second
	// northdPriority is the one that ovn-ctl gives.
	northdPriority = -10
)

// standbyFile names the pid file or socket of a standby. They are unlike northd's own, so that the shell agent or an
// older release starts a northd of its own, and does not take one that is paused for one that works.
func (n Northd) standbyFile(suffix string) string {
	return filepath.Join(n.Layout.RunDir, "standby-northd."+suffix)
}

func (n Northd) standby() process.ID { return process.LockHolder(n.standbyFile("pid")) }

// StandBy starts a paused northd unless one runs. It keeps both databases in memory, and writes nothing until Start resumes it.
func (n Northd) StandBy(ctx context.Context) error {
	if n.standby().IsAlive() {
		return nil
	}
	if err := statefile.Remove(n.standbyFile("pid"), n.standbyFile("ctl")); err != nil {
		return err
	}
	return process.Launch(ctx, n.Layout.Program("ovn-northd"), "--dry-run", "--detach", "-vconsole:err", "-vfile:info",
		"--log-file="+filepath.Join(n.Layout.LogDir, "ovn-northd.log"),
		"--pidfile="+n.standbyFile("pid"), "--unixctl="+n.standbyFile("ctl"),
		"--ovnnb-db=unix:"+ServerIn(n.Layout, ovn.NB).Socket, "--ovnsb-db=unix:"+ServerIn(n.Layout, ovn.SB).Socket)
}

// StopStandby returns once no standby runs.
func (n Northd) StopStandby(ctx context.Context) error {
	return stopDaemon(ctx, n.standby, northdGrace)
}

// resumeStandby makes the standby the node's northd, and reports whether there was one that answered.
func (n Northd) resumeStandby(ctx context.Context) bool {
	id := n.standby()
	if !id.IsAlive() {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, resumeTimeout)
	defer cancel()
	if _, err := control(ctx, n.standbyFile("ctl"), "resume"); err != nil {
		return false
	}
	_ = syscall.Setpriority(syscall.PRIO_PROCESS, id.PID, northdPriority) // it works at any priority
	return errors.Join(
		os.Rename(n.standbyFile("ctl"), filepath.Join(n.Layout.RunDir, fmt.Sprintf("ovn-northd.%d.ctl", id.PID))),
		os.Rename(n.standbyFile("pid"), n.pidFile()),
	) == nil
}
