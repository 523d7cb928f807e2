package backup

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

const (
	// Patience is how long a cluster that looks new waits for a place that does not answer.
	Patience = 3 * time.Minute
	// answerLife is how long an answer is good for, and retryPause the time between two questions that fail.
	answerLife, retryPause = 10 * time.Minute, 5 * time.Second
	// keyFile is where the manual has the operator put the key.
	keyFile = "/run/key.txt"
)

// Finding is what a node has learned of the cloud in its backup's place. It is kept
// with the snapshots, where an agent in a container finds what its host has learned.
type Finding struct {
	Place string `json:"place"`
	// Cloud is nil if the place held none when it last answered, at Answered.
	Cloud    *guard.Saved `json:"cloud,omitzero"`
	Answered time.Time    `json:"answered,omitzero"`
	// Asked is when a question last began or ended. SilentSince is the time of the first without an answer, and Fault says why.
	Asked       time.Time `json:"asked,omitzero"`
	SilentSince time.Time `json:"silent_since,omitzero"`
	Fault       string    `json:"fault,omitzero"`
}

// FindingFile returns the path of the finding in a snapshot store.
func FindingFile(store string) string { return filepath.Join(store, "backup.json") }

// ReadFinding returns the newest in some stores, or the zero Finding.
func ReadFinding(stores []string) (newest Finding) {
	for _, store := range stores {
		found, err := statefile.Read[Finding](FindingFile(store))
		if err == nil && found.Asked.After(newest.Asked) {
			newest = found
		}
	}
	return newest
}

// MakeStore creates a store on a node that has never had a database.
func MakeStore(store string) error {
	// The parent is the databases' directory, which others must be able to enter.
	if err := os.MkdirAll(filepath.Dir(store), 0o755); err != nil {
		return err
	}
	return os.MkdirAll(store, 0o700)
}

// Write keeps it in a store, which need not exist.
func (f Finding) Write(store string) error {
	if err := MakeStore(store); err != nil {
		return err
	}
	return statefile.Write(FindingFile(store), f)
}

// isWithin allows for a clock that was set back.
func isWithin(now, then time.Time, span time.Duration) bool {
	return !then.IsZero() && now.Sub(then).Abs() < span
}

// IsDue reports whether to ask a place now. An empty one is asked again well before its answer is too old.
func (f Finding) IsDue(name string, now time.Time) bool {
	switch {
	case f.Place != name:
		return true
	case !f.SilentSince.IsZero():
		return !isWithin(now, f.Asked, retryPause)
	case f.Cloud == nil:
		return !isWithin(now, f.Answered, answerLife/10)
	}
	return !isWithin(now, f.Answered, answerLife)
}

// Asking returns the finding while a place is being asked. It forgets what another place has said.
func (f Finding) Asking(name string, now time.Time) Finding {
	if f.Place != name {
		f = Finding{Place: name}
	}
	// A place that nobody has asked for long has not been silent all that time.
	if f.SilentSince.IsZero() || !isWithin(now, f.Asked, Patience) {
		f.SilentSince, f.Fault = now.UTC(), "it is being asked"
	}
	f.Asked = now.UTC()
	return f
}

// After returns the finding once the question has an answer, or has failed.
func (f Finding) After(cloud *guard.Saved, failure error, now time.Time) Finding {
	if failure != nil {
		f.Asked, f.Fault = now.UTC(), failure.Error()
		return f
	}
	return Finding{Place: f.Place, Cloud: cloud, Asked: now.UTC(), Answered: now.UTC()}
}

// Evidence is what the guard is told. Silence never takes back a cloud that was seen, and alone it counts only for a while.
func (f Finding) Evidence(now time.Time) *guard.Saved {
	if f.Cloud != nil {
		return f.Cloud
	}
	if isWithin(now, f.Answered, answerLife) || !isWithin(now, f.SilentSince, Patience) {
		return nil
	}
	return &guard.Saved{Kind: guard.InBackup, Name: f.Place, Silence: f.Fault}
}

// FindCloud returns the latest cluster in the place that has had networks, or nil. It needs no key.
func (b Backup) FindCloud(ctx context.Context) (*guard.Saved, error) {
	clouds, err := b.List(ctx)
	if errors.Is(err, place.ErrNoRoot) {
		return nil, nil // the first shipment creates it
	} else if err != nil {
		return nil, err
	}
	clouds = slices.DeleteFunc(clouds, func(c Cloud) bool { return c.DB != ovn.NB.Short() || !c.HasHadData() })
	if len(clouds) == 0 {
		return nil, nil
	}
	latest := clouds[len(clouds)-1]
	cloud := &guard.Saved{Kind: guard.InBackup, Name: b.Place.String(), Lineage: latest.ID, Time: latest.To, Counts: latest.Counts}
	cloud.Restore = []string{"restore", "--from", cloud.Name}
	if len(clouds) > 1 {
		cloud.Restore = append(cloud.Restore, "--cluster", latest.ID.String())
	}
	if b.Config != "" {
		cloud.Restore = append(cloud.Restore, "--config", b.Config)
	}
	if len(b.Recipients) > 0 && !b.NamesKey {
		cloud.KeyFile = keyFile
		cloud.Restore = append(cloud.Restore, "--identity", keyFile)
	}
	if latest.Counts.NBIsEmpty() && len(latest.Losses) > 0 {
		loss := latest.Losses[len(latest.Losses)-1]
		cloud.Time, cloud.Counts = loss.Whole, loss.Before
		cloud.Restore = append(cloud.Restore, "--at", loss.Whole.UTC().Format(history.ExactTime))
	}
	return cloud, nil
}
