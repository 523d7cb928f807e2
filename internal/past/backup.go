package past

import (
	"context"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
)

// Backup is one cluster in a backup's place.
type Backup struct {
	backup.Backup
	// Lineage and Node are as in backup.Request.
	Lineage, Node string
	// Scratch is a directory for what is downloaded.
	Scratch string
	// Warn is told of each spoiled object that a log meets.
	Warn func(backup.Fault)
}

const backupName = "the backup"

func (b Backup) String() string { return backupName }

// Log implements Source.
func (b Backup) Log(ctx context.Context, db ovn.DB) (history.Opener, error) {
	return b.Opener(ctx, b.Scratch, backup.Request{DB: db, Lineage: b.Lineage, Node: b.Node}, b.Warn)
}

// State implements Source.
func (b Backup) State(ctx context.Context, want Want, dir string) (State, error) {
	if want.Rule == BeforeLoss {
		return fromLogs(ctx, b, want, dir)
	}
	m, err := b.Fetch(ctx, dir, b.Scratch, backup.Request{DB: want.DBs[0], At: want.At, Lineage: b.Lineage, Node: b.Node})
	state := StateOf(m)
	state.IsChosen, state.Schema = !want.At.IsZero(), want.DBs[0].Name()
	for _, db := range want.DBs {
		state.Paths[db.Side()] = m.Paths[db.Side()]
	}
	return state, err
}

// StateOf describes what a backup has given.
func StateOf(m backup.Moment) State {
	return State{
		Name: backupName, Counts: m.Counts, Time: m.Time, Lineage: m.Lineage, Node: m.Node,
		Choice: history.Choice{Gap: m.Gap, Candidates: m.Candidates}, Faults: m.Faults, Unencrypted: m.Unencrypted,
	}
}
