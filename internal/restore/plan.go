// Package restore replaces a copy with a snapshot, at an operator's word.
package restore

import (
	"cmp"
	"context"
	"fmt"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/snapshot"
)

// namedRows is how many of a table's rows that would go are named.
const namedRows = 5

// Effect is what a restore does to one table.
type Effect struct {
	DB    ovn.DB
	Table string
	// ComeBack, Change and Go count rows. Going names some of the last.
	ComeBack, Change, Go int
	Going                []string
}

// Plan compares the present copy with a snapshot, row by row. Of a damaged
// file it counts what precedes the damage.
func Plan(ctx context.Context, present *dbfile.OpenPair, from snapshot.Snapshot) (effects []Effect, err error) {
	for _, db := range ovn.Both {
		then, err := dbfile.ReadSource(ctx, from.Source(ctx, db))
		if err != nil {
			return nil, err
		} else if then.Damage != nil {
			return nil, fmt.Errorf("%v of %s is damaged %w", db, from.ID, then.Damage)
		}
		now := ovsdb.NewDatabase(then.Schema)
		if present.Files[db] != nil {
			contents, err := dbfile.ReadWhole(ctx, present.Files[db], present.Sizes[db])
			if err != nil {
				return nil, err
			}
			now = cmp.Or(contents.Database, now)
		}
		effects = append(effects, effectsOf(db, ovsdb.Diff(now, then.Database))...)
	}
	return effects, nil
}

func effectsOf(db ovn.DB, differences []ovsdb.Difference) (effects []Effect) {
	for _, d := range differences {
		if len(effects) == 0 || effects[len(effects)-1].Table != d.Table {
			effects = append(effects, Effect{DB: db, Table: d.Table})
		}
		switch effect := &effects[len(effects)-1]; {
		case !d.InA:
			effect.ComeBack++
		case d.InB:
			effect.Change++
		default:
			if effect.Go++; len(effect.Going) < namedRows && dbfile.NameOf(d.A) != "" {
				effect.Going = append(effect.Going, dbfile.NameOf(d.A))
			}
		}
	}
	return effects
}
