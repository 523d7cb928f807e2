package sim

import (
	"context"
	"slices"
	"strconv"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
)

func (s saved) describe() guard.Copy {
	described := s.data.describe()
	described.SBStamp = s.sb.stamp
	if s.damaged {
		described.Damage = "NB is damaged"
	}
	return described
}

// files is agent.Files.
type files struct{ *node }

func (f files) Survey(context.Context) (survey dbfile.Survey, err error) {
	survey.Copy, survey.Files[ovn.NB].Damaged = saved{data: f.data, sb: f.sb, damaged: f.damaged}.describe(), f.damaged
	survey.Terms, survey.Earlier = f.data.terms, f.data.writes.digestsBefore(3)
	survey.Copy.Restored = f.restored
	if f.badImage && f.data.writes != nil {
		survey.Copy.SchemaFault = "the data violates the installed schema"
	}
	return survey, nil
}

func (f files) ChangedSince(from dbfile.Position) (bool, dbfile.Position) {
	now := dbfile.Position{Inode: 1}
	if f.data.writes != nil {
		now.Offset = int64(f.data.writes.id)
	}
	return now != from, now
}

func (f files) EndOf(ovn.DB) dbfile.Position {
	end := dbfile.Position{Inode: uint64(f.sb.stamp.Term)<<32 | uint64(f.sb.stamp.Seq)}
	if f.sb.writes != nil {
		end.Offset = int64(f.sb.writes.id)
	}
	return end
}

func (f files) Witness() *guard.Witness { return f.witness }

func (f files) KeepWitness(witness *guard.Witness) error {
	f.step()
	f.witness = witness
	return nil
}

func (f files) PrepareToServe(ctx context.Context, save dbfile.Saver) error {
	f.needsAcceptance = f.damaged
	if !f.damaged {
		return nil
	}
	err := save(ctx)
	f.damaged = false
	return err
}

func (f files) PrepareToFollow(ctx context.Context, _ ovn.Pair[*ovsdb.Schema], save dbfile.Saver) error {
	if !f.damaged {
		return nil
	}
	if err := save(ctx); err != nil {
		return err
	}
	f.step()
	f.checkSaved(f.node, blank)
	f.checkReported(f.node, f.master())
	f.data, f.sb, f.damaged = blank, bindings{}, false
	return nil
}

func (f files) RollBack(context.Context) (bool, error) {
	if f.beforeResync == nil {
		return false, nil
	}
	f.step()
	f.data, f.beforeResync = f.beforeResync, nil
	return true, nil
}

func (f files) DropMarks() error {
	f.step()
	f.restored = false
	return nil
}

// One directory holds the files here, and nothing deletes them under a server.
func (files) RewriteFile(context.Context, ovn.DB) error                                  { return nil }
func (files) CopiesElsewhere(context.Context) []dbfile.CopyElsewhere                     { return nil }
func (files) UseCopyElsewhere(context.Context, dbfile.CopyElsewhere, dbfile.Saver) error { return nil }

// No disk fills here, and no file is damaged under its server. The lab shows those, and the snapshot before a loss.
func (files) Disk() guard.Disk                             { return guard.Disk{State: guard.DiskOK} }
func (files) Reserve() error                               { return nil }
func (files) UseReserve() error                            { return nil }
func (files) Mend(context.Context, ovn.DB) (string, error) { return "", nil }
func (files) Scrub(_ context.Context, last daemon.Scrubbed) ([]daemon.FileFault, daemon.Scrubbed) {
	return nil, last
}

// snapshots is agent.Snapshots.
type snapshots struct{ *node }

func (v snapshots) List() (list []snapshot.Snapshot) {
	for i, s := range slices.Backward(v.snapshots) {
		list = append(list, snapshot.Snapshot{ID: strconv.Itoa(i), Manifest: snapshot.Manifest{Copy: s.describe()}})
	}
	return list
}

func (v snapshots) Save(context.Context, snapshot.Reason) (snapshot.Snapshot, error) {
	if v.step(); v.data == blank && !v.damaged {
		return snapshot.Snapshot{}, nil
	}
	v.snapshots = append(slices.Clip(v.snapshots), saved{data: v.data, sb: v.sb, damaged: v.damaged})
	return snapshot.Snapshot{ID: strconv.Itoa(len(v.snapshots) - 1)}, nil
}

func (v snapshots) Restore(ctx context.Context, from snapshot.Snapshot, chosen ovn.Pair[bool], save dbfile.Saver) error {
	i, _ := strconv.Atoi(from.ID)
	source := v.snapshots[i].data
	if err := save(ctx); err != nil {
		return err
	}
	v.step()
	if !chosen[ovn.NB] {
		source = v.data.with(func(c *content) {
			// Here only NB shrinks, so that does not come with an SB.
			if c.head.Lineages.SB, c.taint = source.head.Lineages.SB, source.taint; c.taint == shrunk {
				c.taint = sound
			}
		})
	}
	v.checkSaved(v.node, source)
	v.data, v.damaged, v.restored = source, false, true
	if chosen[ovn.SB] {
		v.sb = v.snapshots[i].sb
	}
	return nil
}

func (snapshots) Hazard() string { return "" }
