// Package past gives the states that NB and SB have had, whatever has kept them.
package past

import (
	"context"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
)

// Source is a snapshot, some files, the journal or a backup.
type Source interface {
	// String names it to an operator.
	String() string
	// Log gives one database's transactions. What it opens lists each span that the source lacks as a gap.
	Log(context.Context, ovn.DB) (history.Opener, error)
	// State finds a state. It may write files into a directory.
	State(ctx context.Context, want Want, dir string) (State, error)
}

// Rule says which state is wanted, if no time does.
type Rule int

// The rules.
const (
	// Latest is the last state, unless that follows a loss which is still open.
	Latest Rule = iota
	// AsItIs is the last state, whatever it follows.
	AsItIs
	// BeforeLoss is the state before the last loss, or before any damage.
	BeforeLoss
)

// Want names a state.
type Want struct {
	// DBs has one database, or NB and then SB. The first decides, and the source may lack the second.
	DBs []ovn.DB
	// At is a time, or history.EndOfTime. If it is zero, the rule applies.
	At   time.Time
	Rule Rule
}

// PairOf returns NB and SB, or those of the interconnect.
func PairOf(db ovn.DB) []ovn.DB {
	nb := ovn.NB.In(db.IsInterconnect())
	return []ovn.DB{nb, nb.Other()}
}

// WantOf wants the latest state of the database that an operator has chosen, or with none of NB and SB. IC-NB stands for its pair.
func WantOf(chosen []ovn.DB) Want {
	switch {
	case len(chosen) == 0:
		return Want{DBs: PairOf(ovn.NB)}
	case chosen[0] == ovn.ICNB:
		return Want{DBs: PairOf(ovn.ICNB)}
	}
	return Want{DBs: chosen}
}

// State is NB, SB or both as they were, in files.
type State struct {
	// Name is its source's.
	Name string
	// Paths has "" for a database that it lacks.
	Paths ovn.Pair[string]
	// IsClustered says that one of them is a Raft member's.
	IsClustered bool
	// Snapshot is set if the state is that snapshot's, whole.
	Snapshot *snapshot.Snapshot
	// IsChosen says that an operator has named its time, and so knows that there may be a later one.
	IsChosen bool

	// Schema and Counts are set if the files were written for it, and so is Time: that of the first database's last write.
	Schema string
	Counts guard.Counts
	Time   time.Time
	// Lineage and Node say whose it was, if the source has several.
	Lineage guard.Lineage
	Node    string

	// Choice says what the state precedes, and whether its time lies in a gap.
	Choice history.Choice
	// Damaged is the offset of the damage that it precedes, if Choice says so.
	Damaged int64
	// OpenLosses are those whose rows it lacks.
	OpenLosses []history.Loss
	// Faults are those of a backup's objects. Unencrypted counts each node's segments that needed no key.
	Faults      []backup.Fault
	Unencrypted map[string]int
}

// UnreadableError says that a source cannot be read at all.
type UnreadableError struct{ Err error }

func (e UnreadableError) Error() string { return e.Err.Error() }

func (e UnreadableError) Unwrap() error { return e.Err }

// InStandaloneFiles returns the state with standalone files of its own, which it writes into a directory unless it has them.
func (s State) InStandaloneFiles(ctx context.Context, dir string) (State, error) {
	if s.Schema != "" {
		return s, nil
	}
	files := Files{Name: s.Name, Paths: s.Paths}
	written, err := fromLogs(ctx, files, Want{DBs: files.among(ovn.Both[:]), At: history.EndOfTime}, dir)
	written.IsChosen = s.IsChosen
	return written, err
}
