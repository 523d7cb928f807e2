package mend

import (
	"maps"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// A row is mended once. Every node sees a mend in its own log, and keeps its rows in a file, since it replays only the last hour.
const (
	mendedFile = "mended.json"
	// mendMemory is long enough for a job that runs every night.
	mendMemory = 26 * time.Hour
)

// mendedRows has the rows of the recent mends.
type mendedRows struct {
	// Rows has the time of each one's last mend, by its UUID.
	Rows map[string]time.Time `json:"rows"`

	isChanged bool
}

func (m *mendedRows) hasAny(rows []ovsdb.UUID) bool {
	return len(m.Rows) > 0 && slices.ContainsFunc(rows, func(row ovsdb.UUID) bool { return time.Since(m.Rows[row.String()]) < mendMemory })
}

func (w *Watcher) noteMend(entry history.Entry) {
	if w.mended.Rows == nil {
		w.mended.Rows = map[string]time.Time{}
	}
	maps.DeleteFunc(w.mended.Rows, func(_ string, at time.Time) bool { return time.Since(at) >= mendMemory })
	for _, d := range entry.Changes {
		if d.InB && ovn.IsUsersTable(d.Table) {
			w.mended.Rows[d.ID.String()] = entry.Date.UTC().Truncate(time.Second)
		}
	}
	w.mended.isChanged = true
}

func (w *Watcher) loadMended() {
	w.mended, _ = statefile.Read[mendedRows](w.journal.File(mendedFile)) // the log still has the last hour's
}

func (w *Watcher) saveMended() {
	if !w.mended.isChanged {
		return
	}
	w.mended.isChanged = false
	if err := statefile.Write(w.journal.File(mendedFile), w.mended); err != nil {
		w.Log.Warnf("keep the list of mended rows: %v", err)
	}
}
