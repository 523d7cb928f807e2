package guard

import (
	"fmt"
	"time"
)

// SavedKind is where a saved copy is kept.
type SavedKind string

// The kinds of saved copy.
const (
	InSnapshot SavedKind = "snapshot"
	InJournal  SavedKind = "journal"
	InBackup   SavedKind = "backup"
)

// Saved is the best copy of NB that a node keeps beside its databases, or can reach.
type Saved struct {
	Kind SavedKind `json:"kind"`
	// Name is a snapshot's ID, or a backup's place.
	Name string `json:"name,omitzero"`
	// Silence says why it is not known yet what the place holds. What follows is then empty.
	Silence string `json:"silence,omitzero"`

	Lineage Lineage `json:"lineage,omitzero"`
	// Stamp is zero for a backup, whose rows need a key, and under Raft.
	Stamp Stamp `json:"stamp,omitzero"`
	// Time is that of its last write.
	Time   time.Time `json:"time,omitzero"`
	Counts Counts    `json:"counts"`
	// Restore is the arguments with which ovndb-ocf restores it on that node.
	Restore []string `json:"restore,omitzero"`
	// KeyFile is where those expect the backup's key, unless the node has it or it needs none.
	KeyFile string `json:"key_file,omitzero"`
}

// Exists reports whether there is a copy, and not only a place that has yet to answer.
func (s *Saved) Exists() bool { return s != nil && s.Silence == "" }

func (s Saved) String() string {
	switch {
	case s.Silence != "":
		return fmt.Sprintf("no answer yet from the backup at %s: %s", s.Name, s.Silence)
	case s.Kind == InBackup:
		// Without the key, only a note tells its size.
		return fmt.Sprintf("the backup at %s (about %d ports)", s.Name, s.Counts.Ports)
	case s.Kind == InJournal:
		return fmt.Sprintf("a journal (%d ports)", s.Counts.Ports)
	}
	return fmt.Sprintf("the snapshot %s (%d ports)", s.Name, s.Counts.Ports)
}

// IsBetterThan goes by the stamps where they can be compared, and otherwise by the last write. Either may be nil.
func (s *Saved) IsBetterThan(other *Saved) bool {
	if !s.Exists() || !other.Exists() {
		return s != nil && (other == nil || s.Exists())
	}
	areStamped := s.Lineage == other.Lineage && !s.Stamp.IsZero() && !other.Stamp.IsZero()
	if areStamped && s.Stamp != other.Stamp {
		return other.Stamp.Below(s.Stamp)
	}
	return s.Time.After(other.Time)
}

// BestSaved returns the first of the best, or nil.
func BestSaved(all ...*Saved) (best *Saved) {
	for _, s := range all {
		if s.IsBetterThan(best) {
			best = s
		}
	}
	return best
}

// BackupSilence returns why a cluster that looks new must wait for a backup's place, or nil. The node that asks bounds the wait.
func (e Election) BackupSilence() *Reason {
	for _, node := range e.nodes() {
		if saved := e.Reports[node].Saved; saved != nil && !saved.Exists() {
			return because(Absent, "no data here, and the backup at %s has not answered %s yet", saved.Name, node)
		}
	}
	return nil
}
