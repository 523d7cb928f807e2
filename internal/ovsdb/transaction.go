package ovsdb

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// transaction applies one record after another to a database.
type transaction struct {
	datumParser
	db *Database

	date    time.Time
	tables  []string
	flagged bool // the record has an "_is_diff" member

	// The flag may follow the rows that it governs, so the first change to an
	// existing row looks ahead for it.
	diff, diffKnown bool
	lookAhead       func() (bool, error)

	suspects []rowRef // missing rows that had references at some point
}

type rowRef struct {
	table *Table
	id    UUID
}

func newTransaction(db *Database) *transaction {
	return &transaction{db: db, datumParser: datumParser{dec: new(jsontext.Decoder)}}
}

// record describes the transaction that was applied last.
func (t *transaction) record(first bool, offset int64) Record {
	return Record{First: first, Offset: offset, Date: t.date, Tables: t.tables}
}

func (t *transaction) apply(body io.Reader, lookAhead func() (bool, error)) error {
	*t = transaction{
		datumParser: t.datumParser, db: t.db, lookAhead: lookAhead,
		tables: t.tables[:0], suspects: t.suspects[:0],
	}
	t.dec.Reset(body, lenient)
	if err := expect(t.dec, '{'); err != nil {
		return err
	}
	for t.dec.PeekKind() != '}' {
		if err := t.member(); err != nil {
			return err
		}
	}
	if err := expect(t.dec, '}'); err != nil {
		return err
	}
	if _, err := t.dec.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.Join(errors.New("text follows the record's JSON"), err)
	}
	return t.commit()
}

func (t *transaction) member() error {
	name, err := readName(t.dec)
	if err != nil {
		return err
	}
	if table := t.db.tables[string(name)]; table != nil {
		t.tables = append(t.tables, table.Name)
		return t.table(table)
	}
	switch string(name) {
	case "_comment":
		return skipValue(t.dec)
	case "_date":
		raw, err := readScalar(t.dec)
		if err != nil {
			return err
		}
		ms, err := strconv.ParseInt(string(raw), 10, 64)
		if err != nil {
			return errors.New("_date is no integer")
		}
		t.date = time.UnixMilli(ms)
		return nil
	case "_is_diff":
		kind := t.dec.PeekKind()
		if kind != 't' && kind != 'f' {
			return errors.New("_is_diff is no boolean")
		}
		t.flagged, t.diffKnown, t.diff = true, true, kind == 't'
		return t.dec.SkipValue()
	}
	return fmt.Errorf("the schema has no table %.60q", name)
}

func (t *transaction) table(table *Table) error {
	if err := expect(t.dec, '{'); err != nil {
		return err
	}
	for t.dec.PeekKind() != '}' {
		name, err := readName(t.dec)
		if err != nil {
			return err
		}
		id, ok := parseUUID(name)
		if !ok {
			return fmt.Errorf("%s row %.40q has no UUID", table.Name, name)
		}
		if t.dec.PeekKind() == 'n' {
			err = t.deleteRow(table, id)
		} else {
			err = t.writeRow(table, id)
		}
		if err != nil {
			return fmt.Errorf("%s row %s: %w", table.Name, id, err)
		}
	}
	return expect(t.dec, '}')
}

func (t *transaction) deleteRow(table *Table, id UUID) error {
	row, exists := table.rows[id]
	if !exists {
		return errors.New("it is deleted but does not exist")
	}
	for _, c := range row {
		t.refer(c.field, c.value, -1)
	}
	delete(table.rows, id)
	if table.refs[id] > 0 {
		t.suspects = append(t.suspects, rowRef{table, id})
	}
	return t.dec.SkipValue()
}

func (t *transaction) writeRow(table *Table, id UUID) (err error) {
	row, exists := table.rows[id]
	if exists && !t.diffKnown {
		if t.diff, err = t.lookAhead(); err != nil {
			return err
		}
		t.diffKnown = true
	}
	if err := expect(t.dec, '{'); err != nil {
		return err
	}
	for t.dec.PeekKind() != '}' {
		name, err := readName(t.dec)
		if err != nil {
			return err
		}
		f := table.fields[string(name)]
		if f == nil {
			return fmt.Errorf("the schema has no column %.60q", name)
		}
		// New rows, and columns of at most one element, hold plain values even in a diff.
		if row, err = t.writeColumn(row, f, exists && t.diff && f.Type.Max > 1); err != nil {
			return fmt.Errorf("column %s: %w", f.Name, err)
		}
	}
	table.rows[id] = row
	return expect(t.dec, '}')
}

func (t *transaction) writeColumn(row Row, f *field, isDiff bool) (Row, error) {
	n, err := t.read(&f.Type)
	if err == nil && !isDiff {
		err = f.Type.allowsCount(n)
	}
	if err != nil || !f.kept {
		return row, err
	}
	value := t.datum()
	if n > 1 && value.hasDuplicateKey() {
		return nil, errors.New("a key occurs twice")
	}
	if isDiff {
		value = row.value(f.Column).withDiff(value, func(element Datum, delta int) { t.refer(f, element, delta) })
		return row.with(f, value), f.Type.allowsCount(value.Len())
	}
	t.refer(f, row.Get(f.Name), -1)
	t.refer(f, value, +1)
	return row.with(f, value), nil
}

// refer counts the strong references in a value.
func (t *transaction) refer(f *field, value Datum, delta int) {
	if !f.hasRefs() {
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
	count := table.refs[id] + delta
	if count <= 0 {
		delete(table.refs, id)
		return
	}
	table.refs[id] = count
	if count == 1 {
		if _, exists := table.rows[id]; !exists {
			t.suspects = append(t.suspects, rowRef{table, id})
		}
	}
}

// commit makes the checks that only a whole transaction can pass.
func (t *transaction) commit() error {
	for _, s := range t.suspects {
		if _, exists := s.table.rows[s.id]; !exists && s.table.refs[s.id] > 0 {
			return fmt.Errorf("a reference to the missing %s row %s dangles", s.table.Name, s.id)
		}
	}
	for _, name := range t.tables {
		if err := t.db.tables[name].checkMaxRows(t.db.tables[name].schema); err != nil {
			return err
		}
	}
	return nil
}

func (t *Table) checkMaxRows(schema *TableSchema) error {
	if schema.MaxRows > 0 && len(t.rows) > schema.MaxRows {
		return fmt.Errorf("%s has %d rows, but at most %d are allowed", t.Name, len(t.rows), schema.MaxRows)
	}
	return nil
}
