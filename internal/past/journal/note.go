package journal

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

const notesDir = "notes"

// Note is what NB held at one moment. It spares others from replaying the journal to learn that.
type Note struct {
	Time    time.Time     `json:"time"`
	Lineage guard.Lineage `json:"lineage"`
	Counts  guard.Counts  `json:"counts"`
	// Loss is set in the notes that tell of one. A later note has the same loss as it went on.
	Loss *history.Loss `json:"loss,omitzero"`
}

// NoteName is what a note's name tells.
type NoteName struct {
	Time    time.Time
	Lineage guard.Lineage
	IsLoss  bool
}

func (n NoteName) String() string {
	kind := "size"
	if n.IsLoss {
		kind = "loss"
	}
	return fmt.Sprintf("%s_%s_%s.json", n.Time.UTC().Format(nameFormat), string(n.Lineage), kind)
}

// ParseNoteName reads a String.
func ParseNoteName(text string) (n NoteName, ok bool) {
	parts := strings.Split(text, "_")
	if len(parts) != 3 {
		return n, false
	}
	n.Time, _ = time.Parse(nameFormat, parts[0]) // the name then differs
	n.Lineage, n.IsLoss = guard.Lineage(parts[1]), parts[2] == "loss.json"
	return n, n.String() == text
}

// AddNote stores one. It sorts after the others even if the clock has gone back, since it is then dated as late as they are.
func (j Journal) AddNote(note Note) error {
	if err := os.MkdirAll(j.File(notesDir), 0o700); err != nil {
		return err
	}
	if names := j.Notes(); len(names) > 0 {
		if earliest := names[len(names)-1].Time.Add(time.Millisecond); note.Time.Before(earliest) {
			note.Time = earliest
		}
	}
	return statefile.Write(j.notePath(NoteName{note.Time, note.Lineage, note.Loss != nil}), note)
}

func (j Journal) notePath(name NoteName) string {
	return filepath.Join(j.File(notesDir), name.String())
}

// Notes lists them, the oldest first.
func (j Journal) Notes() (names []NoteName) {
	entries, _ := os.ReadDir(j.File(notesDir)) // a missing directory has none
	for _, entry := range entries {
		if name, ok := ParseNoteName(entry.Name()); ok {
			names = append(names, name)
		}
	}
	return names
}

// ReadNote reads one.
func (j Journal) ReadNote(name NoteName) (Note, error) { return statefile.Read[Note](j.notePath(name)) }

// Losses returns those that were noted, the oldest first. One that went on is there more than once.
func (j Journal) Losses() (losses []history.Loss) {
	for _, name := range j.Notes() {
		if !name.IsLoss {
			continue
		}
		note, _ := j.ReadNote(name) // one that cannot be read tells of none
		if note.Loss != nil {
			losses = append(losses, *note.Loss)
		}
	}
	return losses
}

// LastLoss returns the last loss that was noted, or nil.
func (j Journal) LastLoss() *history.Loss {
	losses := j.Losses()
	if len(losses) == 0 {
		return nil
	}
	return &losses[len(losses)-1]
}

// pruneNotes leaves the last one before a time, which still describes it.
func (j Journal) pruneNotes(before time.Time) {
	names := j.Notes()
	for i := 0; i+1 < len(names) && names[i+1].Time.Before(before); i++ {
		os.Remove(j.notePath(names[i]))
	}
}
