// Package events is the decision log: each promotion, refusal, heal and
// override on this node, with its evidence, in a bounded amount of space.
package events

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sys/unix"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/versioned"
)

const (
	fileName = "events.jsonl"
	// maxFileSize is where the log moves to its one older file.
	maxFileSize = 512 << 10
	maxEvidence = 32 << 10
)

// Kind is what was decided. The kinds are a public interface.
type Kind string

// The kinds.
const (
	Promotion Kind = "promotion"
	Demotion  Kind = "demotion"
	Refusal   Kind = "refusal"
	Loss      Kind = "loss"
	// PossibleLoss is a promotion that may have lost writes, which the last master's return will tell.
	PossibleLoss Kind = "possible-loss"
	Hold         Kind = "hold"
	Damage       Kind = "damage"
	Heal         Kind = "heal"
	// Mend is an undo with no operator, on Neutron's word, or the decision to leave one to the operator.
	Mend     Kind = "mend"
	Override Kind = "override"
	Upgrade  Kind = "upgrade"
	Founding Kind = "founding"
	Join     Kind = "join"
)

// IsRoutine reports whether a healthy cluster makes such decisions.
func (k Kind) IsRoutine() bool {
	return !slices.Contains([]Kind{Refusal, Loss, PossibleLoss, Hold, Damage, Heal, Mend, Override}, k)
}

// Log is where the agent and a Raft node say what they do.
type Log interface {
	Infof(format string, args ...any)
	Warnf(format string, args ...any)
	// Record logs a decision, and keeps it with its evidence.
	Record(kind Kind, evidence any, format string, args ...any)
}

// Discard is a Log that keeps nothing.
var Discard Log = discard{}

type discard struct{}

func (discard) Infof(string, ...any)             {}
func (discard) Warnf(string, ...any)             {}
func (discard) Record(Kind, any, string, ...any) {}

// Event is one decision.
type Event struct {
	Time    time.Time  `json:"time"`
	Node    guard.Node `json:"node"`
	Kind    Kind       `json:"kind"`
	Message string     `json:"message"`
	// Evidence is what the decision went by. Its shape depends on the kind.
	Evidence jsontext.Value `json:"evidence,omitzero"`
}

// PathIn returns the log's file in a directory.
func PathIn(dir string) string { return filepath.Join(dir, fileName) }

// Append adds an event to the log in a directory.
func Append(dir string, event Event, evidence any) error {
	text, err := json.Marshal(evidence, jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
	if err == nil && evidence != nil && len(text) <= maxEvidence {
		event.Evidence = text
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	path := PathIn(dir)
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	// The newline comes first, so that a line which a crash cut short spoils no other.
	if _, err := f.WriteString("\n" + versioned.Encode(event)); err != nil {
		return err
	}
	// Of two writers that find it full, only one may move it.
	if own, err := f.Stat(); err == nil && own.Size() > maxFileSize && unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil {
		if current, err := os.Stat(path); err == nil && os.SameFile(own, current) {
			return os.Rename(path, path+".1")
		}
	}
	return nil
}

// Read returns the events in some directories, oldest first. It passes over
// lines that were cut short, and those of a newer release.
func Read(dirs ...string) (events []Event, err error) {
	for _, dir := range dirs {
		for _, name := range []string{fileName + ".1", fileName} {
			text, err := os.ReadFile(filepath.Join(dir, name))
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
			for line := range bytes.Lines(text) {
				if event, err := versioned.Decode[Event](string(line)); err == nil {
					events = append(events, event)
				}
			}
		}
	}
	slices.SortStableFunc(events, func(a, b Event) int { return a.Time.Compare(b.Time) })
	return events, nil
}
