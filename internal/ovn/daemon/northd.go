package daemon

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// northdGrace is short because northd heeds SIGTERM only after a recompute, and keeps nothing that SIGKILL could lose.
const northdGrace = 20 * time.Millisecond

// Northd is the node's ovn-northd.
type Northd struct {
	Layout ovn.Layout
	// Options are further options of ovn-ctl.
	Options []string
}

func (n Northd) pidFile() string { return filepath.Join(n.Layout.RunDir, "ovn-northd.pid") }

// find goes by the control socket, and by the lock on the pid file while there
// is none. ovn-ctl would signal whichever process the pid file names.
func (n Northd) find() (id process.ID, socket string) {
	sockets, _ := filepath.Glob(filepath.Join(n.Layout.RunDir, "ovn-northd.*.ctl")) // no match is no socket
	for _, socket := range sockets {
		if id := process.Listener(socket); id != (process.ID{}) {
			return id, socket
		}
	}
	return process.LockHolder(n.pidFile()), ""
}

// Process identifies northd, if it runs.
func (n Northd) Process() process.ID {
	id, _ := n.find()
	return id
}

// Observe returns Down, Frozen or Active. A long recompute counts as Active.
func (n Northd) Observe(ctx context.Context) State {
	id, socket := n.find()
	switch activity, alive := id.Activity(); {
	case !alive:
		return Down
	case socket == "" && activity.State == 'T':
		return Frozen
	case socket == "" || activity.State == 'R':
		return Active
	}
	ctx, cancel := context.WithTimeout(ctx, 2*frozenAfter)
	defer cancel()
	if _, err := control(ctx, socket, "version"); errors.Is(err, process.ErrFrozen) {
		return Frozen
	}
	return Active
}

// Start starts northd if it does not run. Unless a standby can take over, ovn-ctl
// does it, so that the installation's own options apply.
func (n Northd) Start(ctx context.Context) error {
	if n.Process().IsAlive() {
		return nil
	}
	if err := n.removeLeftovers(); err != nil || n.resumeStandby(ctx) {
		return err
	}
	if err := n.StopStandby(ctx); err != nil {
		return err
	}
	arguments := slices.Concat(n.Options, []string{"--ovn-manage-ovsdb=no", "start_northd"})
	if err := process.Launch(ctx, n.Layout.Ctl, arguments...); err != nil {
		return err
	}
	if !n.Process().IsAlive() {
		return errors.New("ovn-ctl start_northd left no northd running")
	}
	return nil
}

// TakesCredentials reports whether ovn-ctl can give northd a key, which it cannot in OVS 2.12 and before 2.11.4.
func (n Northd) TakesCredentials() bool {
	script, _ := os.ReadFile(n.Layout.Ctl) // Start reports a missing script
	return strings.Contains(string(script), "OVN_NORTHD_SSL_KEY")
}

// Stop returns once northd has exited, and any standby.
func (n Northd) Stop(ctx context.Context) error {
	if err := errors.Join(stopDaemon(ctx, n.Process, northdGrace), n.StopStandby(ctx)); err != nil {
		return err
	}
	_ = n.removeLeftovers() // Start removes them too
	return nil
}

func (n Northd) removeLeftovers() error {
	sockets, _ := filepath.Glob(filepath.Join(n.Layout.RunDir, "ovn-northd.*.ctl")) // no match is no socket
	return statefile.Remove(append(sockets, n.pidFile())...)
}
