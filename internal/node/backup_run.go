package node

import (
	"context"
	"fmt"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

// deploymentPause is the time between the shipper's looks at a node that has no databases yet.
const deploymentPause = 2 * time.Second

// BackupRun is "backup run", which may start before the node's databases are deployed.
type BackupRun struct {
	Backup backup.Backup
	// Keep and Once are as in backup.Service.
	Keep time.Duration
	Once bool
	// FindHost is called until the node has databases, which show where to find them.
	FindHost  func() (Host, error)
	Say, Warn func(format string, args ...any)
}

// Run ships until the context ends, or with Once until the place has everything.
func (r BackupRun) Run(ctx context.Context) error {
	s, finding, err := r.awaitDeployment(ctx)
	switch {
	case ctx.Err() != nil && !r.Once:
		return nil // that is how the service ends
	case err != nil:
		return err
	case s.hasDatabases():
	case finding.Fault != "":
		return fmt.Errorf("%v does not answer: %s", r.Backup.Place, finding.Fault)
	case finding.Cloud != nil:
		return nil
	default:
		return fmt.Errorf("%s has no database to ship yet, and %v holds no cloud", s.Node, r.Backup.Place)
	}
	err = s.ship(ctx, r.Backup, r.Keep, r.Once)
	if err == nil && r.Once {
		r.Say("%v has every write of %s.", r.Backup.Place, s.Node)
	}
	return err
}

// awaitDeployment tells the agent of the cloud in the place, and then waits for the databases.
func (r BackupRun) awaitDeployment(ctx context.Context) (Shipper, backup.Finding, error) {
	for isFirst := true; ; isFirst = false {
		h, err := r.FindHost()
		if err != nil {
			return Shipper{}, backup.Finding{}, err
		}
		s := h.Shipper()
		finding, err := s.learnOfBackup(ctx, r.Backup, isFirst)
		if err != nil && isFirst {
			r.Warn("the agent cannot be told what the place holds: %v", err)
		}
		evidence := finding.Evidence(time.Now())
		if evidence.Exists() && isFirst {
			r.Say("%s has no networks, and creates no empty cluster while there is %v.", s.Node, evidence)
		}
		if r.Once || s.hasDatabases() && (evidence == nil || evidence.Exists()) {
			// The databases may be newer than the last look at where they are.
			return h.Shipper(), finding, nil
		}
		if err := process.Sleep(ctx, deploymentPause); err != nil {
			return s, finding, err
		}
	}
}
