package node

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// actionPatience is how long after a question an action waits for the place's answer. A later action finds a slower one.
const actionPatience = time.Second

// statusPatience is how long status waits for it.
const statusPatience = 10 * time.Second

func questionLock(store string) string { return backup.FindingFile(store) + ".lock" }

// findBackup has another process ask the place, since that may hang, or need ovndb-ocf-remote.
// Without settings, as in a container, it goes by what the host has left.
func findBackup(ctx context.Context, stores []string, patience time.Duration) *guard.Saved {
	// In this order, since a question that ends in between leaves a newer finding.
	isBeingAsked := statefile.IsLocked(questionLock(stores[0]))
	finding, place := backup.ReadFinding(stores), backup.PlaceIn(backup.SettingsFile)
	if place == "" || isBeingAsked || !finding.IsDue(place, time.Now()) {
		return finding.Evidence(time.Now())
	}
	asking := finding.Asking(place, time.Now())
	if err := asking.Write(stores[0]); err != nil {
		return finding.Evidence(time.Now()) // a wait whose beginning is not kept would never end
	}
	if err := process.Spawn("/proc/self/exe", []string{"ovndb-ocf", "backup", "ask", "--dir", stores[0]}, os.Environ()); err != nil {
		return asking.After(nil, err, time.Now()).Evidence(time.Now())
	}
	ctx, cancel := context.WithTimeout(ctx, patience-time.Since(asking.SilentSince).Abs())
	defer cancel()
	finding = asking
	for finding.Fault == asking.Fault && process.Sleep(ctx, 10*time.Millisecond) == nil {
		finding = backup.ReadFinding(stores)
	}
	return finding.Evidence(time.Now())
}

// AskPlace keeps, in some stores, the answer to one question about the cloud in a place.
func AskPlace(ctx context.Context, stores []string, place string, ask func(context.Context) (*guard.Saved, error)) (backup.Finding, error) {
	ctx, cancel := context.WithTimeout(ctx, backup.Patience)
	defer cancel()
	keep := func(finding backup.Finding) (err error) {
		for _, store := range stores {
			err = errors.Join(err, finding.Write(store))
		}
		return err
	}
	if err := backup.MakeStore(stores[0]); err != nil {
		return backup.Finding{}, err
	}
	unlock, err := statefile.Lock(ctx, questionLock(stores[0]))
	if err != nil {
		return backup.ReadFinding(stores), err
	}
	defer unlock()
	// Read under the lock, or a failure would put back what an earlier question has replaced.
	finding := backup.ReadFinding(stores).Asking(place, time.Now())
	if err := keep(finding); err != nil {
		return finding, err
	}
	cloud, failure := ask(ctx)
	finding = finding.After(cloud, failure, time.Now())
	return finding, keep(finding)
}
