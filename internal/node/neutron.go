package node

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ocf"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// askNeutron returns a watch.Database's job of that name. The work needs the SQL driver, and so a process of its own.
func askNeutron(env ocf.Env, resource string, log logger) func(context.Context) error {
	return func(ctx context.Context) error {
		if !statefile.Exists(neutron.SettingPath(env)) {
			return nil
		}
		program, err := FindRemote("reading Neutron's database needs")
		if err != nil {
			return err
		}
		child := childProcess(ctx, program, "neutron-watcher", "--resource="+resource)
		var failure strings.Builder
		child.Stderr = &failure
		messages, err := child.StdoutPipe()
		if err != nil {
			return err
		}
		if err := child.Start(); err != nil {
			return err
		}
		for lines := bufio.NewScanner(messages); lines.Scan(); {
			log.Warnf("%s", lines.Text())
		}
		if err := child.Wait(); err != nil {
			return fmt.Errorf("%.500s (%w)", strings.TrimSpace(strings.TrimPrefix(failure.String(), "ovndb-ocf:")), err)
		}
		return nil
	}
}

// RelayedLog is the log of that process. It keeps its decisions itself, and its parent logs each line that it prints.
func (h Host) RelayedLog() events.Log {
	return decisionLog{lineLog{h.system.Stdout}, h.Name, func() string { return h.Stores()[0].Dir }}
}

type lineLog struct{ io.Writer }

func (l lineLog) Infof(format string, args ...any) { l.Warnf(format, args...) }

func (l lineLog) Warnf(format string, args ...any) {
	fmt.Fprintf(l, "%.4000s\n", ocf.ASCII(fmt.Sprintf(format, args...)))
}
