package dbfile

import (
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// RecordNumber is the number of a transaction in a file.
type RecordNumber int

// Dated is a sound file's rows, with what its log says of when they were written.
type Dated struct {
	*Contents
	// Compacted is the date of the file's first record. Elected is no earlier than the beginning of a Raft member's term.
	Compacted, Elected time.Time
	// Base is the last record that holds the whole database. What was written up to it counts as written by it.
	Base RecordNumber
	// Registered is the last record in which SB gained a Chassis_Private row.
	Registered RecordNumber
	// Derived is the last record in which northd has written to SB, or 0 if the log has none.
	Derived RecordNumber
	// Edits has one for each record of NB after Base that gives northd something to read.
	Edits []Edit

	dates   []time.Time
	indexes []uint64
	// offset has put the dates on this node's clock.
	offset time.Duration
	// These are kept for NB alone. A deleted row goes by identityOf.
	created, changed map[ovsdb.UUID]RecordNumber
	deleted, global  map[string]RecordNumber
	sequence         []sequenceNumber
	chassis          int
}

// Edit is a transaction of NB, with one of the tables that it has changed.
type Edit struct {
	Record RecordNumber
	Table  string
}

// sequenceNumber is a value that the global row's nb_cfg took.
type sequenceNumber struct {
	value  int
	record RecordNumber
}

// Examine is Survey without schemas, and also returns each file that is sound.
func (p *OpenPair) Examine(ctx context.Context) (Survey, ovn.Pair[*Dated], error) {
	p.dated = ovn.Pair[*Dated]{new(Dated), new(Dated)}
	survey, err := p.Survey(ctx, NoSchemas)
	dated := p.dated
	p.dated = ovn.Pair[*Dated]{}
	for db, file := range survey.Files {
		if err != nil || file.Missing || file.Damaged {
			dated[db] = nil
		} else {
			dated[db].finish(p.infos[db].ModTime())
		}
	}
	return survey, dated, err
}

func (d *Dated) read(ctx context.Context, db ovn.DB, r io.ReaderAt, size int64, keep func(table, column string) bool) (*Contents, error) {
	options := ovsdb.Options{Track: db == ovn.NB, Keep: func(table, column string) bool {
		return ovn.IsGlobal(table) || table == "Port_Binding" && column == "mac" || keep(table, column)
	}}
	var err error
	d.Contents, err = Replay(ctx, r, size, options, d.observe)
	return d.Contents, err
}

func (d *Dated) observe(_ *Contents, rows *ovsdb.Database, record ovsdb.Record) {
	number := RecordNumber(len(d.dates))
	d.dates, d.indexes = append(d.dates, record.Date), append(d.indexes, record.Index)
	// A resync inserts every row anew, and the global one too.
	insertsGlobal := func(change ovsdb.Difference) bool { return ovn.IsGlobal(change.Table) && !change.InA }
	if number == 0 || slices.ContainsFunc(record.Changes, insertsGlobal) {
		d.Base, d.sequence, d.Edits, d.global = number, nil, nil, map[string]RecordNumber{}
		d.created, d.changed, d.deleted = map[ovsdb.UUID]RecordNumber{}, map[ovsdb.UUID]RecordNumber{}, map[string]RecordNumber{}
	} else {
		d.noteChanges(number, record.Changes)
		d.noteEdit(number, record.Changes)
	}
	if isNorthds(record) {
		d.Derived = number
	}
	for _, table := range record.Tables {
		if ovn.IsGlobal(table) {
			d.noteSequence(number, rows, table)
		}
	}
	chassis := rows.Count("Chassis_Private")
	if chassis > d.chassis {
		d.Registered = number
	}
	d.chassis = chassis
}

func (d *Dated) noteChanges(number RecordNumber, changes []ovsdb.Difference) {
	for _, change := range changes {
		if !change.InB {
			delete(d.created, change.ID)
			delete(d.changed, change.ID)
			d.deleted[identityOf(change.Table, change.ID, change.A)] = number
			continue
		}
		if ovn.IsGlobal(change.Table) {
			d.noteGlobal(number, change)
		}
		d.changed[change.ID] = number
		if !change.InA {
			d.created[change.ID] = number
		}
	}
}

func (d *Dated) noteGlobal(number RecordNumber, change ovsdb.Difference) {
	for _, column := range change.Columns {
		d.global[column] = number
	}
	for option := range change.B.Get("options").Without(change.A.Get("options")).Elements() {
		key := option.Text()
		d.global[Option(key, option.Get(key))] = number
	}
}

// noteEdit prefers a row that came or went to the one that refers to it.
func (d *Dated) noteEdit(number RecordNumber, changes []ovsdb.Difference) {
	table := ""
	for _, change := range changes {
		if (table == "" || change.InA != change.InB) && isForNorthd(change) {
			table = change.Table
		}
	}
	if table != "" {
		d.Edits = append(d.Edits, Edit{number, table})
	}
}

// isForNorthd leaves out what northd writes itself, and what clients note for themselves.
func isForNorthd(change ovsdb.Difference) bool {
	switch {
	case change.Table == "Connection" || change.Table == "SSL":
		return false
	case ovn.IsGlobal(change.Table):
		return slices.Contains(change.Columns, "options") || slices.Contains(change.Columns, "ipsec")
	}
	isRead := func(column string) bool {
		return column != "external_ids" && !ovn.IsNorthdsColumn(change.Table, column, change.B)
	}
	return change.InA != change.InB || slices.ContainsFunc(change.Columns, isRead)
}

// isNorthds goes by the tables of SB. Hypervisors write to Port_Binding too, and only a comment tells them apart. A follower gets none.
func isNorthds(record ovsdb.Record) bool {
	isDerived := func(table string) bool { return ovn.IsTenantTable(table) && !ovn.IsSBsOwn(table, "") }
	return (record.Comment == "" || strings.Contains(record.Comment, "northd")) && slices.ContainsFunc(record.Tables, isDerived)
}

func (d *Dated) noteSequence(number RecordNumber, rows *ovsdb.Database, global string) {
	for _, row := range rows.Rows(global) {
		value := row.Get("nb_cfg").Int()
		if len(d.sequence) == 0 || value != d.Sequence() {
			d.sequence = append(d.sequence, sequenceNumber{value, number})
		}
	}
}

// finish puts the dates on this node's clock, by the time at which the file was last written.
func (d *Dated) finish(written time.Time) {
	next := written
	for i, date := range slices.Backward(d.dates) {
		if date.Unix() <= 0 || !IsPlausible(date) {
			d.dates[i] = next
		}
		next = d.dates[i]
	}
	d.Compacted = next
	if d.Membership == nil || len(d.dates) == 0 {
		return
	}
	// A Raft entry is dated by the member that took the write.
	d.offset = written.Sub(d.dates[len(d.dates)-1])
	for i := range d.dates {
		d.dates[i] = d.dates[i].Add(d.offset)
	}
	d.Elected = written
	if terms := d.Membership.Terms; len(terms) > 0 {
		first, _ := slices.BinarySearch(d.indexes, terms[len(terms)-1].First)
		if first < len(d.dates) {
			d.Elected = d.dates[first]
		}
	}
}

// DateOf returns when a record was written.
func (d *Dated) DateOf(record RecordNumber) time.Time {
	if int(record) >= len(d.dates) {
		return d.Compacted
	}
	return d.dates[record]
}

// WritersDateOf is DateOf by the clock of the server that took the write. It is the one to compare with another file's.
func (d *Dated) WritersDateOf(record RecordNumber) time.Time { return d.DateOf(record).Add(-d.offset) }

// Global returns a column of the global row.
func (d *Dated) Global(column string) ovsdb.Datum {
	for _, db := range ovn.Both {
		for _, row := range d.Rows(db.Global()) {
			return row.Get(column)
		}
	}
	return ""
}

// Option names one value of a key in the global row's options, for GlobalChanged.
func Option(key, value string) string { return "options:" + key + "=" + value }

// GlobalChanged returns the last record that changed a column of NB's global row, or set an Option. If none has, that is Base.
func (d *Dated) GlobalChanged(column string) (record RecordNumber, isKnown bool) {
	record, isKnown = d.global[column]
	return max(record, d.Base), isKnown
}

// identityOf returns what SB knows one of NB's rows by.
func identityOf(table string, id ovsdb.UUID, row ovsdb.Row) string {
	if table == "Logical_Switch_Port" || table == "Logical_Router_Port" {
		return row.Get("name").Text()
	}
	return id.String()
}

// Created returns the record that inserted one of NB's rows, if that came after Base.
func (d *Dated) Created(id ovsdb.UUID) (RecordNumber, bool) {
	record, isKnown := d.created[id]
	return record, isKnown
}

// Changed returns the last record that wrote one of NB's rows.
func (d *Dated) Changed(id ovsdb.UUID) RecordNumber { return max(d.changed[id], d.Base) }

// Deleted returns the last record that deleted one of NB's rows with some identity, if that came after Base.
func (d *Dated) Deleted(identity string) (RecordNumber, bool) {
	record, isKnown := d.deleted[identity]
	return record, isKnown
}

// Sequence returns the global row's nb_cfg.
func (d *Dated) Sequence() int {
	if len(d.sequence) == 0 {
		return 0
	}
	return d.sequence[len(d.sequence)-1].value
}

// Exceeds returns the record since which nb_cfg has been above a value, and false if it is not.
func (d *Dated) Exceeds(value int) (since RecordNumber, exceeds bool) {
	for _, number := range slices.Backward(d.sequence) {
		if number.value <= value {
			break
		}
		since, exceeds = number.record, true
	}
	return since, exceeds
}

// RaisedTo returns the last record that raised nb_cfg to a value, if that came after Base.
func (d *Dated) RaisedTo(value int) (RecordNumber, bool) {
	for i := len(d.sequence) - 1; i > 0; i-- {
		if d.sequence[i].value == value && d.sequence[i-1].value < value {
			return d.sequence[i].record, true
		}
	}
	return 0, false
}
