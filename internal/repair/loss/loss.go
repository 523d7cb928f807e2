package loss

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/merge"
)

// ManyPorts is how many ports make a loss of harm to those that are not Neutron's, and make any loss critical.
const ManyPorts = 10

// Answer is what Neutron says of a transaction.
type Answer int

// The answers.
const (
	// Unasked is for Neutron's rows of which its database cannot tell.
	Unasked Answer = iota
	Awaited
	Meant
	// Unproven is for rows that are not Neutron's, or that it has not vouched for.
	Unproven
)

// Transaction is one that takes something.
type Transaction struct {
	Verdict
	// Position counts the entries of the log.
	Position int
	Date     time.Time
	// IsSum says that it stands for transactions which this node did not see.
	IsSum bool
	// Changes is set if the Finder keeps them.
	Changes []merge.Change
	// Answer is Neutron's, in the process that asks it.
	Answer Answer

	// whole is the date of the entry before, and elapsed the time since the log began.
	whole         time.Time
	elapsed       time.Duration
	before, after guard.Counts
	offset        int64
	// isNewFile and replaces say that it leads to another file, and to another lineage.
	isNewFile, replaces bool
	loss                *Loss
}

// Loss is a set of transactions.
type Loss struct {
	history.Recorded
	Transactions []*Transaction
	// IsFound is false while it is too small to count. IsRecorded says that NB tells of it.
	IsFound, IsRecorded bool

	ports map[ovsdb.UUID]bool
	// lowest has the tables that an uncertain loss is emptying, each with the fewest rows that it has had.
	lowest map[string]int
	// probes are those of the latest transactions.
	probes []history.Probe
}

func newLoss(isCertain bool) *Loss {
	record := history.Recorded{State: history.IsOpen, IsCertain: isCertain}
	return &Loss{Recorded: record, ports: map[ovsdb.UUID]bool{}, lowest: map[string]int{}}
}

func (l *Loss) last() *Transaction { return l.Transactions[len(l.Transactions)-1] }

// has reports whether it takes from a row.
func (l *Loss) has(row ovsdb.UUID) bool {
	return slices.ContainsFunc(l.Transactions, func(t *Transaction) bool { return slices.Contains(t.Rows, row) })
}

func (l *Loss) add(t *Transaction) {
	if t.loss != nil {
		return
	}
	t.loss = l
	byPosition := func(other *Transaction, position int) int { return other.Position - position }
	at, _ := slices.BinarySearchFunc(l.Transactions, t.Position, byPosition)
	l.Transactions = slices.Insert(l.Transactions, at, t)
	for _, port := range t.Ports {
		l.ports[port.ID] = true
		l.IsFound = l.IsFound || port.IsNeutrons
	}
	for _, c := range t.Deleted {
		l.addDeleted(c)
	}
	for _, c := range t.Changed {
		l.addChanged(c)
	}
	for _, name := range t.Names {
		if len(l.Names) < mostNames && !slices.Contains(l.Names, name) {
			l.Names = append(l.Names, name)
		}
	}
	l.probes = slices.Concat(t.probes, l.probes)
	l.probes = l.probes[:min(len(l.probes), probesOfEach)]
	l.describe()
	l.IsFound = l.IsFound || l.Ports >= ManyPorts || l.Kind != history.Deletion && l.Kind != history.Update
}

func (l *Loss) addDeleted(c history.Change) {
	byTable := func(own history.Change, table string) int { return cmp.Compare(own.Table, table) }
	at, isKnown := slices.BinarySearchFunc(l.Tables, c.Table, byTable)
	if !isKnown {
		l.Tables = slices.Insert(l.Tables, at, c)
		return
	}
	own := &l.Tables[at]
	deleted := own.Before - own.After + c.Before - c.After
	own.Before = max(own.Before, c.Before, deleted)
	own.After = own.Before - deleted
}

func (l *Loss) addChanged(c history.Changed) {
	at := slices.IndexFunc(l.Changed, func(own history.Changed) bool { return own.Table == c.Table })
	if at < 0 {
		l.Changed = append(l.Changed, c)
	} else {
		l.Changed[at].Rows += c.Rows
	}
}

func (l *Loss) describe() {
	first, last := l.Transactions[0], l.last()
	l.Time, l.Whole, l.End = first.Date.UTC(), first.whole.UTC(), last.Date.UTC()
	l.Before, l.After, l.Offset, l.IsNewFile = first.before, last.after, first.offset, first.isNewFile
	l.Ports, l.Probes = len(l.ports), slices.Clone(first.probes)
	for _, p := range l.probes {
		if !slices.Contains(l.Probes, p) {
			l.Probes = append(l.Probes, p)
		}
	}
	if l.ID == "" || !l.IsRecorded && !l.IsFound {
		l.First = first.Anchor().String()
		sum := sha256.Sum256(fmt.Append(nil, l.First, first.Date.UnixMilli()))
		l.ID = guard.LossID(hex.EncodeToString(sum[:4]))
	}
	isCollapse := func(c history.Change) bool { return guard.LosesMost(c.Before-c.After, c.Before) }
	switch {
	case l.Kind == history.Wipe || l.Before.Size() > 0 && l.After.Size() == 0:
		l.Kind = history.Wipe
	case l.Kind == history.Replacement || last.replaces:
		l.Kind = history.Replacement
	case slices.ContainsFunc(l.Tables, isCollapse):
		l.Kind = history.Collapse
	case len(l.Tables) > 0:
		l.Kind = history.Deletion
	default:
		l.Kind = history.Update
	}
}

// HasEnded reports whether it is part of a loss that is no longer open.
func (t *Transaction) HasEnded() bool { return t.loss != nil && t.loss.State != history.IsOpen }

// IsInCertainLoss reports whether it is part of a loss that counts, and that no tenant can have caused.
func (t *Transaction) IsInCertainLoss() bool {
	return t.loss != nil && t.loss.IsCertain && t.loss.IsFound
}

// RecordedIn returns the ID of its loss, or "" if NB tells of none.
func (t *Transaction) RecordedIn() guard.LossID {
	if t.loss == nil || !t.loss.IsRecorded {
		return ""
	}
	return t.loss.ID
}

// Anchor is the row by which a transaction is found again.
func (t *Transaction) Anchor() ovsdb.UUID {
	return slices.MinFunc(t.Rows, func(a, b ovsdb.UUID) int { return bytes.Compare(a[:], b[:]) })
}

// IsCritical reports whether a loss is worth waking somebody for.
func IsCritical(r history.Recorded) bool {
	isSmall := r.Kind == history.Deletion || r.Kind == history.Update
	return r.IsCertain && (!isSmall || r.Ports >= ManyPorts || slices.Contains(r.Names, ovn.DropGroup))
}
