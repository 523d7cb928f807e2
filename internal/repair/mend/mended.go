package mend

import (
	"maps"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/loss"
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
	// Rows has the time of each one's last mend, by its UUID. A row that only got values back has a key for each, as in "UUID/addresses".
	Rows map[string]time.Time `json:"rows"`

	isChanged bool
}

// isTakenBy reports whether a transaction takes a row or a value that a mend has brought back.
func (m *mendedRows) isTakenBy(t *loss.Transaction, changes []ovsdb.Difference) bool {
	isMended := func(key string) bool { return time.Since(m.Rows[key]) < mendMemory }
	return len(m.Rows) > 0 && slices.ContainsFunc(changes, func(d ovsdb.Difference) bool {
		if !d.InB {
			return isMended(d.ID.String())
		}
		return d.InA && len(t.Changed) > 0 && (isMended(d.ID.String()) || slices.ContainsFunc(keysOf(d), isMended))
	})
}

func keysOf(d ovsdb.Difference) (keys []string) {
	if !d.InA {
		return []string{d.ID.String()}
	}
	for _, column := range d.Columns {
		keys = append(keys, d.ID.String()+"/"+column)
	}
	return keys
}

func (w *Watcher) noteMend(entry history.Entry) {
	if w.mended.Rows == nil {
		w.mended.Rows = map[string]time.Time{}
	}
	maps.DeleteFunc(w.mended.Rows, func(_ string, at time.Time) bool { return time.Since(at) >= mendMemory })
	for _, d := range entry.Changes {
		if !d.InB || !ovn.IsUsersTable(d.Table) {
			continue
		}
		for _, key := range keysOf(d) {
			w.mended.Rows[key] = entry.Date.UTC().Truncate(time.Second)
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
