package ovsdb

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
)

// transaction applies one record after another to a database.
type transaction struct {
	datumParser
	db *Database
	// start is where the record's text is in the file.
	start int64

	// tracks says that changes is to be filled.
	tracks  bool
	changes []Difference

	date    time.Time
	comment string
	tables  []string
	flagged bool // the record has an "_is_diff" member

	// The flag may follow the rows that it governs, so the first change to an
	// existing row looks ahead for it, in a second reader of the record.
	diff, diffKnown bool
	again           io.Reader
	ahead           scanner

	suspects []suspect
	newRow   Row // where a row grows before it gets memory of its exact size
}

// suspect is a row that was missing at some point of a transaction, and had references.
type suspect struct {
	table *Table
	slot  int
}

func newTransaction(db *Database) *transaction { return &transaction{db: db} }

// record describes the transaction that was applied last.
func (t *transaction) record(first bool, offset int64) Record {
	record := Record{First: first, Offset: offset, Date: t.date, Tables: t.tables, Changes: t.changes}
	// A file's first has a compaction's comment, and no client's.
	if !first {
		record.Comment = t.comment
	}
	return record
}

func (t *transaction) apply(body, again io.Reader) error {
	*t = transaction{
		datumParser: t.datumParser, db: t.db, start: t.start, tracks: t.tracks, again: again, ahead: t.ahead,
		tables: t.tables[:0], suspects: t.suspects[:0], newRow: t.newRow,
	}
	t.reset(body)
	if t.peek() == 0 && t.err == nil {
		return io.EOF
	}
	for t.expect('{'); t.more('}'); {
		t.member()
	}
	t.end()
	if t.err != nil {
		return t.err
	}
	return t.commit()
}

func (t *transaction) member() {
	name := t.key()
	if table := t.db.tables[string(name)]; table != nil {
		t.tables = append(t.tables, table.Name)
		t.table(table)
		return
	}
	switch string(name) {
	case "_comment":
		if t.peek() == '"' {
			t.comment = string(t.word())
		} else {
			t.skip(1)
		}
	case "_date":
		ms, err := strconv.ParseInt(string(t.literal()), 10, 64)
		t.date = time.UnixMilli(ms)
		if err != nil {
			t.fail(errors.New("_date is no integer"))
		}
	case "_is_diff":
		value := t.literal()[0]
		t.flagged, t.diffKnown, t.diff = true, true, value == 't'
		if value != 't' && value != 'f' {
			t.fail(errors.New("_is_diff is no boolean"))
		}
	default:
		t.failf("the schema has no table %.60q", name)
	}
}

func (t *transaction) table(table *Table) {
	for t.expect('{'); t.more('}'); {
		name := t.key()
		id, ok := parseUUID(name)
		if !ok {
			t.failf("%s row %.40q has no UUID", table.Name, name)
			return
		}
		if t.null() {
			t.deleteRow(table, id)
		} else {
			t.writeRow(table, id)
		}
		if t.err != nil {
			t.err = fmt.Errorf("%s row %s: %w", table.Name, id, t.err)
		}
	}
	// No OVS writes a row twice in one record. Only a table's first rows cannot be merged if one is.
	table.rows.reindex()
	if table.rows.hasTwins {
		t.failf("%s has one row twice", table.Name)
	}
}

func (t *transaction) deleteRow(table *Table, id UUID) {
	n := table.rows.slotOf(id)
	if !table.rows.at(n).exists {
		t.fail(errors.New("it is deleted but does not exist"))
		return
	}
	for _, c := range table.rows.at(n).row {
		t.refer(c.field, c.value, -1)
	}
	if t.tracks {
		t.changes = append(t.changes, Difference{Table: table.Name, ID: id, A: table.rows.at(n).row, InA: true})
	}
	table.rows.remove(n)
	if table.rows.at(n).refs > 0 {
		t.suspects = append(t.suspects, suspect{table, n})
	}
}

func (t *transaction) writeRow(table *Table, id UUID) {
	var n int
	if table.rows.isIndexed() {
		n = table.rows.slotOf(id)
	} else {
		n = table.rows.add(id)
	}
	// Of an outline, a new row is summed, and one that changes is whole from then on.
	isOutline, text := t.db.file != nil, stored{offset: t.start + t.offset()}
	if isOutline {
		t.fail(table.makeWhole(t.db.file, n))
	}
	row, exists := table.rows.at(n).row, table.rows.at(n).exists
	if exists && !t.diffKnown {
		isDiff, err := t.ahead.skim(t.again, new(Record))
		t.diff, t.diffKnown = isDiff, true
		t.fail(err)
	}
	before := row
	if !exists {
		row = t.newRow[:0]
	} else if t.tracks {
		row = slices.Clone(row)
	}
	f := &table.start
	for t.expect('{'); t.more('}'); {
		f = t.nextField(table, f)
		if f == nil {
			return
		}
		t.discards = !f.kept && !isOutline
		// New rows, and columns of at most one element, hold plain values even in a diff.
		row = t.writeColumn(row, f, f.kept || isOutline && exists, exists && t.diff && f.Type.Max > 1)
		if t.err != nil {
			t.err = fmt.Errorf("column %s: %w", f.Name, t.err)
		} else if isOutline && !exists {
			text.sum += sumOf(f, t.lines)
		}
	}
	if isOutline && !exists {
		table.store(n, text)
	}
	if !exists {
		t.newRow, row = row, append(make(Row, 0, len(row)), row...)
	}
	table.rows.set(n, row)
	if t.tracks {
		t.changes = append(t.changes, DifferenceOf(table.Name, id, before, exists, row, true))
	}
}

// nextField reads a column's name, and returns nil if there is no such column.
func (t *transaction) nextField(table *Table, last *field) *field {
	for _, f := range last.followers {
		if t.skipKey(f.Name) {
			return f
		}
	}
	name := t.key()
	f := table.fields[string(name)]
	if f == nil {
		t.failf("the schema has no column %.60q", name)
	} else if len(last.followers) < mostFollowers && !slices.Contains(last.followers, f) {
		last.followers = append(last.followers, f)
	}
	return f
}

const mostFollowers = 4

func (t *transaction) writeColumn(row Row, f *field, isKept, isDiff bool) Row {
	n := t.read(&f.Type)
	if !isDiff {
		t.fail(f.Type.allowsCount(n))
	}
	if t.err != nil || !isKept && (t.discards || n < 2) {
		return row
	}
	value := t.datum()
	if n > 1 && value.hasDuplicateKey() {
		t.fail(errors.New("a key occurs twice"))
	}
	if t.err != nil || !isKept {
		return row
	}
	if isDiff {
		value = row.Value(f.Column).withDiff(value, func(element Datum, delta int) { t.refer(f, element, delta) })
		t.fail(f.Type.allowsCount(value.Len()))
	} else if f.hasRefs() {
		if i, found := row.indexOf(f); found {
			t.refer(f, row[i].value, -1)
		}
		t.refer(f, value, +1)
	}
	return row.with(f, value)
}

// refer counts the strong references in a value.
func (t *transaction) refer(f *field, value Datum, delta int) {
	if !f.hasRefs() {
		return
	}
	if len(value) == uuidLength+1 && !f.Type.isMap() {
		t.referTo(f.keyRefs, string(value[:uuidLength]), delta)
		return
	}
	for key, value := range value.pairs() {
		t.referTo(f.keyRefs, key, delta)
		t.referTo(f.valueRefs, value, delta)
	}
}

func (t *transaction) referTo(table *Table, atom string, delta int) {
	if table == nil {
		return
	}
	id, _ := parseUUID(atom) // atoms are canonical
	n := table.rows.slotOf(id)
	slot := table.rows.at(n)
	slot.refs = max(slot.refs+int32(delta), 0)
	if slot.refs == 1 && !slot.exists {
		t.suspects = append(t.suspects, suspect{table, n})
	}
}

// commit makes the checks that only a whole transaction can pass.
func (t *transaction) commit() error {
	for _, s := range t.suspects {
		if slot := s.table.rows.at(s.slot); !slot.exists && slot.refs > 0 {
			return fmt.Errorf("a reference to the missing %s row %s dangles", s.table.Name, slot.id)
		}
	}
	for _, name := range t.tables {
		if err := t.db.tables[name].checkMaxRows(t.db.tables[name].schema); err != nil {
			return err
		}
	}
	return nil
}

// Changes maps tables to rows by UUID, and those to their new Columns, or to nil to delete them.
type Changes map[string]map[string]Columns

// Apply changes the database in memory, as a record of a file would.
func (db *Database) Apply(changes Changes) error {
	text, err := json.Marshal(changes, json.FormatNilMapAsNull(true))
	if err != nil {
		return err
	}
	return newTransaction(db).apply(bytes.NewReader(text), bytes.NewReader(text))
}
