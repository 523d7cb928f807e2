package backup

import (
	"cmp"
	"os"
	"path/filepath"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// Progress is how far a node has shipped to one place.
type Progress struct {
	Place string `json:"place"`
	// CaughtUp is the last time at which the place had every write, and LastWrite when one was last shipped.
	CaughtUp  time.Time `json:"caught_up,omitzero"`
	LastWrite time.Time `json:"last_write,omitzero"`
	Verified  time.Time `json:"verified,omitzero"`
	Started   time.Time `json:"started"`
	// Searched is the time up to which the place has been told of every loss.
	Searched time.Time `json:"searched,omitzero"`
	// Once says that it is shipped now and then, and not continuously.
	Once  bool   `json:"once"`
	Fault string `json:"fault,omitzero"`
	// File is where this is kept.
	File string `json:"file"`
}

// Behind returns for how long the place may have lacked writes.
func (p Progress) Behind(now time.Time) time.Duration { return now.Sub(cmp.Or(p.CaughtUp, p.Started)) }

// IsLate allows a continuous shipper a minute, and any other a day.
func (p Progress) IsLate(now time.Time) bool {
	if p.Once && p.Fault == "" {
		return p.Behind(now) > 25*time.Hour
	}
	return p.Behind(now) > time.Minute
}

const progressDir = "backups"

// ProgressOf returns that of each place to which a journal has been shipped.
func ProgressOf(nb journal.Journal) (all []Progress) {
	entries, _ := os.ReadDir(nb.File(progressDir)) // without it there is no backup
	for _, entry := range entries {
		path := filepath.Join(nb.File(progressDir), entry.Name())
		if p, err := statefile.Read[Progress](path); err == nil && filepath.Ext(path) == ".json" {
			p.File = path
			all = append(all, p)
		}
	}
	return all
}
