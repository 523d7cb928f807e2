package ovn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/statefile"
)

// Files is a node's copy on disk.
type Files struct{ Layout Layout }

// path returns where a database really is: it may be a link to another of
// OVN's directories.
func (f Files) path(db DB) string {
	if resolved, err := filepath.EvalSymlinks(f.Layout.File(db)); err == nil {
		return resolved
	}
	return f.Layout.File(db)
}

// Paths returns where the databases really are.
func (f Files) Paths() Pair[string] { return Pair[string]{f.path(NB), f.path(SB)} }

// sidecar returns the path of one of the agent's files that belong to the copy.
func (f Files) sidecar(name string) string {
	return filepath.Join(filepath.Dir(f.path(NB)), "ovndb-ocf."+name)
}

func (f Files) installed() (schemas Pair[*ovsdb.Schema], err error) {
	err = onBoth(func(db DB) (err error) {
		schemas[db], err = ovsdb.ReadSchema(f.Layout.Schema(db))
		return err
	})
	return schemas, err
}

// marks is what the agent knows of a copy that its files cannot tell.
type marks struct {
	// Restored is the head that a restore left, until the next sync.
	Restored *guard.Head `json:"restored,omitzero"`
	// FailedUpgrade is why the copy with that Fingerprint did not convert to those Schemas.
	FailedUpgrade string            `json:"failed_upgrade,omitzero"`
	Fingerprint   guard.Fingerprint `json:"fingerprint,omitzero"`
	Schemas       string            `json:"schemas,omitzero"`
}

// cachedSurvey spares the actions of one transition from reading the same files again.
type cachedSurvey struct {
	Key    string `json:"key"`
	Survey Survey `json:"survey"`
	// Inodes are those of the files, and Whole says that every record was checked.
	Inodes Pair[uint64] `json:"inodes"`
	Whole  bool         `json:"whole"`
}

// Survey describes the copy. Each resync adds the whole database to a log again,
// and elections wait for surveys, so what an earlier one has checked and a
// resync has since replaced is passed over.
func (f Files) Survey(ctx context.Context) (Survey, error) {
	pair, survey, err := f.open(ctx, false)
	if err == nil {
		pair.Close()
	}
	return survey, err
}

// OpenSurveyed opens the copy and describes exactly what it has opened, every record checked.
func (f Files) OpenSurveyed(ctx context.Context) (*OpenPair, Survey, error) { return f.open(ctx, true) }

func (f Files) open(ctx context.Context, whole bool) (*OpenPair, Survey, error) {
	if err := f.finishReplacement(); err != nil {
		return nil, Survey{}, err
	}
	pair := Open(f.Paths())
	survey, err := f.survey(ctx, pair, whole)
	if err == nil {
		survey.holdBackClustered()
		err = f.applyMarks(&survey.Copy)
	}
	if err != nil {
		pair.Close()
		return nil, Survey{}, err
	}
	return pair, survey, nil
}

// holdBackClustered keeps an active/backup server off a Raft member's file, on
// which it would rejoin that cluster. Like a damaged one, it is rewritten once accepted.
func (s *Survey) holdBackClustered() {
	for db, file := range s.Files {
		if file.Clustered {
			s.Files[db].Damaged = true
			s.Copy.Damage = cmp.Or(s.Copy.Damage, fmt.Sprintf("%v is a Raft member's file, and mode is not raft", DB(db)))
		}
	}
}

func (f Files) survey(ctx context.Context, pair *OpenPair, whole bool) (Survey, error) {
	key := fmt.Sprint(identity(pair.infos[NB]), identity(pair.infos[SB]), pair.errs, f.schemasKey())
	cache := f.Layout.RunFile("survey")
	cached, _ := statefile.Read[cachedSurvey](cache) // without it, everything is read
	if cached.Key == key && (cached.Whole || !whole) {
		return cached.Survey, nil
	}
	// A snapshot needs no verdict on the schemas, which is most of the work.
	if whole {
		return pair.Survey(ctx, NoSchemas)
	}
	var inodes Pair[uint64]
	for db, info := range pair.infos {
		if info == nil {
			continue
		}
		if inodes[db] = inodeOf(info); inodes[db] == cached.Inodes[db] && info.Size() >= cached.Survey.Files[db].Length {
			pair.from[db] = cached.Survey.Files[db].RefilledAt
		}
	}
	installed, err := f.installed()
	if err != nil {
		return Survey{}, err
	}
	survey, err := pair.Survey(ctx, installed)
	if whole = pair.from == (Pair[int64]{}); err == nil && !whole && (survey.Copy.Damage != "" || !survey.Copy.Lineages.Complete()) {
		// The file may have been overwritten in place.
		pair.from, whole = Pair[int64]{}, true
		survey, err = pair.Survey(ctx, installed)
	}
	if err != nil || survey.Copy.Unreadable {
		return survey, err
	}
	// Replicated writes are never durable, and a report must not claim a stamp
	// that a power cut could take back.
	if pair.Files[NB] != nil {
		_ = pair.Files[NB].Sync() // a read-only mount refuses, and has nothing to lose
	}
	_ = statefile.WriteVolatile(cache, cachedSurvey{key, survey, inodes, whole}) // it only saves time
	return survey, nil
}

// ForgetSurvey makes the next survey read the files, whatever their dates say.
func (f Files) ForgetSurvey() { _ = os.Remove(f.Layout.RunFile("survey")) }

func (f Files) schemasKey() string {
	var key string
	for _, db := range Both {
		if info, err := os.Stat(f.Layout.Schema(db)); err == nil {
			key += fmt.Sprintf("%d@%d ", info.Size(), info.ModTime().UnixNano())
		}
	}
	return key
}

func identity(info fs.FileInfo) string {
	if info == nil {
		return "none"
	}
	return fmt.Sprintf("%d:%d:%v", inodeOf(info), info.Size(), statOf(info).Ctim)
}

func statOf(info fs.FileInfo) *syscall.Stat_t { return info.Sys().(*syscall.Stat_t) }

func inodeOf(info fs.FileInfo) uint64 { return statOf(info).Ino }

func (f Files) applyMarks(c *guard.Copy) error {
	m, err := statefile.Read[marks](f.sidecar("marks"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if info, err := os.Lstat(f.Layout.File(NB)); err == nil {
		c.Linked = info.Mode()&fs.ModeSymlink != 0
	}
	c.Restored = m.Restored != nil && *m.Restored == c.Head
	if c.SchemaFault == "" && m.Fingerprint == c.Fingerprint() && m.Schemas == f.schemasKey() {
		c.SchemaFault = m.FailedUpgrade
	}
	return nil
}

// DropMarks records that the copy is now the master's, or in step with it.
func (f Files) DropMarks() error {
	return removeFiles(f.sidecar("marks"), f.previous(NB), f.previous(SB))
}

func removeFiles(paths ...string) error {
	for _, path := range paths {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Position is a place in NB's log.
type Position struct {
	Inode  uint64 `json:"inode"`
	Offset int64  `json:"offset"`
}

// ChangedSince reports whether tenant data has changed since a position, and
// returns the end of the log. When it cannot tell, as after a compaction, it says yes.
func (f Files) ChangedSince(from Position) (changed bool, end Position) {
	end, known := f.tail(from, func(record ovsdb.Record) {
		for _, table := range record.Tables {
			changed = changed || isTenantTable(table)
		}
	})
	return changed || !known, end
}

func (f Files) tail(from Position, visit func(ovsdb.Record)) (end Position, known bool) {
	file, info, err := ovsdb.Open(f.path(NB))
	if err != nil {
		return Position{}, false
	}
	defer file.Close()
	end = Position{inodeOf(info), info.Size()}
	if end.Inode != from.Inode || end.Offset < from.Offset {
		return end, false
	}
	if offset, err := ovsdb.Tail(file, from.Offset, end.Offset, visit); err == nil {
		return Position{end.Inode, offset}, true
	}
	return end, false
}
