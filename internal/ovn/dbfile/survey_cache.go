package dbfile

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// cachedSurvey spares the actions of one transition from reading the same files again.
type cachedSurvey struct {
	Key    string `json:"key"`
	Survey Survey `json:"survey"`
	// Inodes are those of the files, and Whole says that every record was checked.
	Inodes ovn.Pair[uint64] `json:"inodes"`
	Whole  bool             `json:"whole"`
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
	if err := f.FinishReplacement(); err != nil {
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
			s.Copy.Damage = cmp.Or(s.Copy.Damage, fmt.Sprintf("%v is a Raft member's file, and mode is not raft", ovn.DB(db)))
		}
	}
}

func (f Files) survey(ctx context.Context, pair *OpenPair, whole bool) (Survey, error) {
	key := fmt.Sprint(Identity(pair.infos[ovn.NB]), Identity(pair.infos[ovn.SB]), pair.errs, f.schemasKey())
	cache := f.Layout.RunFile("survey")
	cached, _ := statefile.Read[cachedSurvey](cache) // without it, everything is read
	// A disk can spoil a file and leave its dates alone.
	if cached.Key == key && (!whole || cached.Whole && pair.hasSoundSums(ctx)) {
		return cached.Survey, nil
	}
	// A snapshot needs no verdict on the schemas, which is most of the work.
	if whole {
		return pair.Survey(ctx, NoSchemas)
	}
	var inodes ovn.Pair[uint64]
	for db, info := range pair.infos {
		if info == nil {
			continue
		}
		inodes[db] = Inode(info)
		if inodes[db] == cached.Inodes[db] && info.Size() >= cached.Survey.Files[db].Length {
			pair.from[db] = cached.Survey.Files[db].RefilledAt
		}
	}
	installed, err := f.Installed()
	if err != nil {
		return Survey{}, err
	}
	survey, err := pair.Survey(ctx, installed)
	whole = pair.from == (ovn.Pair[int64]{})
	if err == nil && !whole && (survey.Copy.Damage != "" || !survey.Copy.Lineages.Complete()) {
		// The file may have been overwritten in place.
		pair.from, whole = ovn.Pair[int64]{}, true
		survey, err = pair.Survey(ctx, installed)
	}
	if err != nil || survey.Copy.Unreadable {
		return survey, err
	}
	// Replicated writes are never durable, and a report must not claim a stamp
	// that a power cut could take back.
	if pair.Files[ovn.NB] != nil {
		_ = pair.Files[ovn.NB].Sync() // a read-only mount refuses, and has nothing to lose
	}
	_ = statefile.WriteVolatile(cache, cachedSurvey{key, survey, inodes, whole}) // it only saves time
	return survey, nil
}

// ForgetSurvey makes the next survey read the files, whatever their dates say.
func (f Files) ForgetSurvey() { _ = os.Remove(f.Layout.RunFile("survey")) }

func (f Files) schemasKey() string {
	var key string
	for _, db := range ovn.Both {
		if info, err := os.Stat(f.Layout.Schema(db)); err == nil {
			key += fmt.Sprintf("%d@%d ", info.Size(), info.ModTime().UnixNano())
		}
	}
	return key
}

// Identity changes whenever a file does.
func Identity(info fs.FileInfo) string {
	if info == nil {
		return "none"
	}
	return fmt.Sprintf("%d:%d:%v", Inode(info), info.Size(), statOf(info).Ctim)
}
