package daemon

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// fillInterval is the time between two looks at an SB that is being filled.
const fillInterval = 100 * time.Millisecond

// Fill runs a northd of its own on this node's unix sockets, until SB is no longer empty.
// The usual northd may run elsewhere, and cannot reach an SB that is closed to the network.
func (n Northd) Fill(ctx context.Context) error {
	nb, sb := ServerIn(n.Layout, ovn.NB), ServerIn(n.Layout, ovn.SB)
	return n.FillWith(ctx, sb, "--ovnnb-db=unix:"+nb.Socket, "--ovnsb-db=unix:"+sb.Socket)
}

// FillWith is Fill with the options that tell northd where the databases are.
func (n Northd) FillWith(ctx context.Context, sb Server, options ...string) error {
	socket, log := n.Layout.RunFile("northd.ctl"), filepath.Join(n.Layout.LogDir, "ovn-northd.log")
	options = append(options, "-vconsole:off", "-vfile:info", "--log-file="+log, "--unixctl="+socket)
	northd := exec.Command(n.Layout.Program("ovn-northd"), options...)
	northd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := northd.Start(); err != nil {
		return fmt.Errorf("start a northd to fill the empty SB: %w", err)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		cancel(errors.Join(errors.New("northd has ended; see "+log), northd.Wait()))
	}()
	err := awaitDatapaths(ctx, sb)
	_ = northd.Process.Kill() // it may have ended
	<-ended
	_ = statefile.Remove(socket) // the next northd replaces it
	return err
}

// awaitDatapaths needs to see only one: northd writes the datapaths, their bindings and their flows in one transaction.
func awaitDatapaths(ctx context.Context, sb Server) error {
	for {
		_, err := sb.Transact(ctx, ovsdb.Require("Datapath_Binding", ovsdb.Where{}, true))
		if err == nil {
			return nil
		}
		if err := process.Sleep(ctx, fillInterval); err != nil {
			return fmt.Errorf("northd did not fill the empty SB: %w", context.Cause(ctx))
		}
	}
}
