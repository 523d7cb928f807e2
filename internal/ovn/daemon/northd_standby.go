package daemon

import (
	"bytes"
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

// StandbyObstacle says why this installation cannot have a standby, if it cannot.
// An errors.ErrUnsupported lasts while the servers run.
func (n Northd) StandbyObstacle(ctx context.Context) error {
	if params := filepath.Join(n.Layout.EtcDir, "ovn-northd-db-params.conf"); statefile.Exists(params) {
		return fmt.Errorf("only ovn-ctl applies %s (%w)", params, errors.ErrUnsupported)
	}
	help, err := process.Run(ctx, n.Layout.Program("ovn-northd"), "--help")
	if err == nil && !bytes.Contains(help, []byte("--dry-run")) {
		return fmt.Errorf("it needs OVN 21.06 (%w)", errors.ErrUnsupported)
	}
	return err
}

// StandBy starts a paused northd unless one runs. It keeps both databases in memory, and writes nothing until Start resumes it.
// It runs only while the node has the memory to spare, and is the first that the kernel ends for want of that.
func (n Northd) StandBy(ctx context.Context) error { return n.standBy(ctx, process.AvailableMemory()) }

func (n Northd) standBy(ctx context.Context, spare int64) error {
	var servers int64
	for _, db := range ovn.Both {
		resident, _ := process.LockHolder(ServerIn(n.Layout, db).PidFile).Memory() // monitor reports a server that has gone
		servers += resident
	}
	// northd takes about as much as the servers, and a resync doubles those. The margin keeps a standby from coming and going.
	if n.isCurrent(n.standby()) && spare >= servers {
		return nil
	}
	if err := n.StopStandby(ctx); err != nil {
		return err
	}
	if spare < 3*servers {
		return errors.New("it needs three times the servers' memory to be free")
	}
	if err := statefile.Remove(n.standbyFile("pid"), n.standbyFile("ctl")); err != nil {
		return err
	}
	err := process.Launch(ctx, n.Layout.Program("ovn-northd"), "--dry-run", "--detach", "-vconsole:err", "-vfile:info",
		"--log-file="+filepath.Join(n.Layout.LogDir, "ovn-northd.log"),
		"--pidfile="+n.standbyFile("pid"), "--unixctl="+n.standbyFile("ctl"),
		"--ovnnb-db=unix:"+ServerIn(n.Layout, ovn.NB).Socket, "--ovnsb-db=unix:"+ServerIn(n.Layout, ovn.SB).Socket)
	if err == nil {
		_ = n.standby().MakeExpendable() // it works at any rank
	}
	return err
}

// isCurrent reports whether a standby runs, and has known no other servers than these.
// It would keep an earlier one's rows until it had reconnected.
func (n Northd) isCurrent(standby process.ID) bool {
	for _, db := range ovn.Both {
		if process.LockHolder(ServerIn(n.Layout, db).PidFile).Started > standby.Started {
			return false
		}
	}
	return standby.IsAlive()
}

// StopStandby returns once no standby runs.
func (n Northd) StopStandby(ctx context.Context) error {
	return stopDaemon(ctx, n.standby, northdGrace)
}

// resumeStandby makes the standby the node's northd, and reports whether there was one that answered.
func (n Northd) resumeStandby(ctx context.Context) bool {
	id := n.standby()
	if !n.isCurrent(id) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, resumeTimeout)
	defer cancel()
	if _, err := control(ctx, n.standbyFile("ctl"), "resume"); err != nil {
		return false
	}
	_ = syscall.Setpriority(syscall.PRIO_PROCESS, id.PID, northdPriority) // it works at any priority
	_ = id.ShareOOMScore()
	return errors.Join(
		os.Rename(n.standbyFile("ctl"), filepath.Join(n.Layout.RunDir, fmt.Sprintf("ovn-northd.%d.ctl", id.PID))),
		os.Rename(n.standbyFile("pid"), n.pidFile()),
	) == nil
}
