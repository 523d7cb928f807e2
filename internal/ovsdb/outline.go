package ovsdb

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"hash/maphash"
	"io"
	"math/bits"
	"slices"
)

// Outline is a database for comparing, in a fifth of the memory: of a row that was
// written once it has a sum, and reads the values from the file when they are asked for.
type Outline struct {
	tables map[string]*outlinedTable
	file   io.ReaderAt
	err    error
}

type outlinedTable struct {
	*Table
	// list is in the order of the UUIDs.
	list  []outlinedRow
	whole []Row
}

type outlinedRow struct {
	id UUID
	// A row that is whole has its index there, negated.
	stored
}

// stored is where a row's text is in a file, and the sum of its values. The zero value is that of a row that is whole in memory.
type stored struct {
	offset int64
	sum    uint64
}

// sumOf does not depend on the order of columns or elements.
func sumOf(f *field, lines []byte) (sum uint64) {
	if f.Ephemeral || string(lines) == string(f.Type.zero) {
		return 0
	}
	for line := range bytes.Lines(lines) {
		high, low := bits.Mul64(maphash.Bytes(rowSeed, line), f.nameSum)
		sum += high ^ low
	}
	return sum
}

func (t *Table) storedAt(slot int) stored {
	if slot < len(t.stored) {
		return t.stored[slot]
	}
	return stored{}
}

func (t *Table) store(slot int, s stored) {
	t.stored = append(t.stored, make([]stored, max(slot+1-len(t.stored), 0))...)
	t.stored[slot] = s
}

// makeWhole gives a row the values that were left in the file.
func (t *Table) makeWhole(file io.ReaderAt, slot int) error {
	offset := t.storedAt(slot).offset
	if offset == 0 || !t.rows.at(slot).exists {
		return nil
	}
	row, err := t.readRow(file, offset)
	t.rows.at(slot).row, t.stored[slot] = row, stored{}
	return err
}

func (db *Database) makeWhole() (err error) {
	for _, table := range db.tables {
		for slot := range table.stored {
			readErr := table.makeWhole(db.file, slot)
			err = cmp.Or(err, readErr)
		}
	}
	return err
}

// offsetOf returns where a section of a section begins in its file.
func offsetOf(r io.ReaderAt) int64 {
	if section, is := r.(*io.SectionReader); is {
		outer, offset, _ := section.Outer()
		return offset + offsetOf(outer)
	}
	return 0
}

// readRow reads text that a replay has checked.
func (t *Table) readRow(file io.ReaderAt, offset int64) (row Row, err error) {
	p := datumParser{scanner: scanner{in: io.NewSectionReader(file, offset, MaxRecordSize), buf: make([]byte, 0, 512)}}
	for p.expect('{'); p.more('}'); {
		f := t.fields[string(p.key())]
		if f == nil {
			return nil, ioError{errors.New("the file has changed while it was read")}
		}
		p.read(&f.Type)
		row = row.with(f, p.datum())
	}
	return row, p.err
}

// Outline takes the place of a database that was read with KeepAll or for an outline, and leaves that empty.
// The file must stay open.
func (db *Database) Outline() *Outline {
	o := &Outline{tables: map[string]*outlinedTable{}, file: db.file}
	for name, table := range db.tables {
		t := &outlinedTable{Table: table, list: make([]outlinedRow, 0, table.rows.len)}
		for n := range table.rows.slots {
			slot, s := table.rows.at(n), table.storedAt(n)
			if slot.exists && s.offset == 0 {
				s.offset, t.whole = -int64(len(t.whole)), append(t.whole, slot.row)
				for _, c := range slot.row {
					s.sum += sumOf(c.field, []byte(c.value))
				}
			}
			if slot.exists {
				t.list = append(t.list, outlinedRow{slot.id, s})
			}
		}
		slices.SortFunc(t.list, func(a, b outlinedRow) int { return compareIDs(a.id, b.id) })
		o.tables[name], table.rows, table.stored = t, rowSet{}, nil
	}
	return o
}

func compareIDs(a, b UUID) int {
	if x, y := binary.BigEndian.Uint64(a[:]), binary.BigEndian.Uint64(b[:]); x != y {
		return cmp.Compare(x, y)
	}
	return bytes.Compare(a[8:], b[8:])
}

func (o *Outline) row(t *outlinedTable, r outlinedRow) Row {
	if r.offset <= 0 {
		return t.whole[-r.offset]
	}
	row, err := t.readRow(o.file, r.offset)
	o.err = cmp.Or(o.err, err)
	return row
}

// Row returns one row, and whether it exists.
func (o *Outline) Row(table string, id UUID) (Row, bool) {
	t := cmp.Or(o.tables[table], new(outlinedTable))
	i, exists := slices.BinarySearchFunc(t.list, id, func(r outlinedRow, id UUID) int { return compareIDs(r.id, id) })
	if !exists {
		return nil, false
	}
	return o.row(t, t.list[i]), true
}

// Diff is Diff of the two databases, with this one as side A.
func (o *Outline) Diff(other *Outline) (differences []Difference, err error) {
	err = o.Compare(other, func(d Difference) {
		if !d.InB {
			d.A, _ = o.Row(d.Table, d.ID)
		} else if !d.InA {
			d.B, _ = other.Row(d.Table, d.ID)
		}
		differences = append(differences, d)
	})
	return differences, err
}

// Compare visits what Diff would return, but reads no row that only one side has.
func (o *Outline) Compare(other *Outline, visit func(Difference)) error {
	names := slices.Concat(sortedKeys(o.tables), sortedKeys(other.tables))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		a, b := cmp.Or(o.tables[name], new(outlinedTable)), cmp.Or(other.tables[name], new(outlinedTable))
		for x, y := a.list, b.list; len(x)+len(y) > 0; {
			switch {
			case len(y) == 0 || len(x) > 0 && compareIDs(x[0].id, y[0].id) < 0:
				visit(Difference{Table: name, ID: x[0].id, InA: true})
				x = x[1:]
			case len(x) == 0 || x[0].id != y[0].id:
				visit(Difference{Table: name, ID: y[0].id, InB: true})
				y = y[1:]
			default:
				if x[0].sum != y[0].sum {
					row, twin := o.row(a, x[0]), other.row(b, y[0])
					if columns := differingColumns(row, twin, a.Table, b.Table); len(columns) > 0 {
						visit(Difference{name, x[0].id, row, twin, true, true, columns})
					}
				}
				x, y = x[1:], y[1:]
			}
		}
	}
	return cmp.Or(o.err, other.err)
}
