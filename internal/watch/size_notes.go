package watch

import (
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
)

// noteInterval is how old the journal's last note may be while the database changes.
const noteInterval = 10 * time.Minute

// sizeNotes keeps the journal told of a database's size.
type sizeNotes struct{ last journal.Note }

// act returns how soon it must be called again.
func (n *sizeNotes) act(d Database, nb *ovsdb.Database) time.Duration {
	note := noteOf(d.Journal.DB, nb)
	if note.Lineage == "" || note.Lineage == n.last.Lineage && note.Counts == n.last.Counts {
		return noteInterval
	}
	// Only a note tells new controllers that a backup holds a cloud, so the first network is noted at once.
	had, has := n.last.Counts.Size(), note.Counts.Size()
	isFar := note.Lineage != n.last.Lineage || 4*max(has-had, had-has) > had
	if rest := noteInterval - time.Since(n.last.Time); !isFar && rest > 0 {
		return rest
	}
	n.last = note
	d.addNote(note)
	return noteInterval
}

func noteOf(db ovn.DB, nb *ovsdb.Database) journal.Note {
	note := journal.Note{Time: time.Now(), Counts: ovn.CountsIn(nb)}
	for id := range nb.Rows(db.Global()) {
		note.Lineage = guard.Lineage(id.String())
	}
	return note
}

func (d Database) addNote(note journal.Note) {
	note.Time = note.Time.UTC()
	if d.Retention.Age > 0 && note.Lineage != "" {
		_ = d.Journal.AddNote(note) // the recorder reports a journal that cannot be written
	}
}
