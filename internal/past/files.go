package past

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/operand"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/usage"
)

// Files is a database file of NB, of SB or of each, such as an archive holds. A file is a log since its last compaction.
type Files struct {
	Name string
	// Paths has "" for a database that is not among them.
	Paths ovn.Pair[string]
}

func (f Files) String() string { return f.Name }

// Add takes each of an operand's files for the database that it holds.
func (f *Files) Add(found []operand.Database) error {
	for _, file := range found {
		db, isKnown := ovn.Named(file.Schema)
		if !isKnown || f.Paths[db.Side()] != "" {
			return usage.Errorf("%s: want one NB, one SB, or one of each", file.Name)
		}
		f.Paths[db.Side()] = file.Path
	}
	return nil
}

// Log implements Source.
func (f Files) Log(_ context.Context, db ovn.DB) (history.Opener, error) {
	if f.Paths[db.Side()] == "" {
		return nil, fmt.Errorf("%s holds no %v", f.Name, db)
	}
	return history.FileOpener(f.Paths[db.Side()]), nil
}

// among returns those of some databases that it has.
func (f Files) among(dbs []ovn.DB) []ovn.DB {
	return slices.DeleteFunc(slices.Clone(dbs), func(db ovn.DB) bool { return f.Paths[db.Side()] == "" })
}

// State implements Source. The last state is in the files as they are.
func (f Files) State(ctx context.Context, want Want, dir string) (State, error) {
	wanted := want.DBs[0]
	want.DBs = f.among(want.DBs)
	if len(want.DBs) == 0 {
		return State{}, fmt.Errorf("%s holds no %v", f.Name, wanted)
	}
	if !want.At.IsZero() || want.Rule == BeforeLoss {
		return fromLogs(ctx, f, want, dir)
	}
	state := State{Name: f.Name}
	for i, db := range want.DBs {
		state.Paths[db.Side()] = f.Paths[db.Side()]
		isClustered, err := f.checkEnd(ctx, db, i == 0 && want.Rule == Latest)
		if err != nil {
			return state, err
		}
		state.IsClustered = state.IsClustered || isClustered
	}
	return state, nil
}

// checkEnd refuses a file that is damaged, and if it is to, one that ends after an open loss.
func (f Files) checkEnd(ctx context.Context, db ovn.DB, stopsAtLoss bool) (isClustered bool, err error) {
	defer debug.FreeOSMemory()
	log, err := open(ctx, f, db, history.EndOfTime)
	if err != nil {
		return false, err
	}
	defer log.Close()
	if log.Damage != nil {
		return false, fmt.Errorf("%v of %s is damaged %w; for what precedes that, run ovndb-ocf restore with --at now",
			db, f.Name, log.Damage)
	}
	if loss, isOpen := log.OpenLoss(); isOpen && stopsAtLoss {
		return false, history.LossError{Loss: loss}
	}
	return log.Membership != nil, nil
}
