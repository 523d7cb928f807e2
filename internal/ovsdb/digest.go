package ovsdb

import (
	"crypto/sha256"
	"encoding/hex"
)

// Sum is a checksum of some rows. It does not depend on the order of writes, on compaction, or on columns that a schema adds.
type Sum [12]byte

func (s Sum) String() string { return hex.EncodeToString(s[:]) }

// Digest is Sum as text.
func (db *Database) Digest(include func(table, column string) bool) string {
	return db.Sum(include).String()
}

// Sum sums the chosen columns, which must have been kept, of the tables whose "_uuid" is chosen.
func (db *Database) Sum(include func(table, column string) bool) (sum Sum) {
	var text []byte
	for name, table := range db.tables {
		if !include(name, "_uuid") {
			continue
		}
		chosen := make([]bool, len(table.fields))
		for column, f := range table.fields {
			chosen[f.rank] = include(name, column)
		}
		isChosen := func(f *field) bool { return chosen[f.rank] }
		for id, row := range table.rows.all {
			text = sum.toggle(text, name, id, row, isChosen)
		}
	}
	return sum
}

// Apply turns the sum of side A of some differences into that of side B, and the other way round.
func (s *Sum) Apply(differences []Difference, include func(table, column string) bool) {
	var text []byte
	for _, d := range differences {
		if !include(d.Table, "_uuid") {
			continue
		}
		isChosen := func(f *field) bool { return include(d.Table, f.Name) }
		if d.InA {
			text = s.toggle(text, d.Table, d.ID, d.A, isChosen)
		}
		if d.InB {
			text = s.toggle(text, d.Table, d.ID, d.B, isChosen)
		}
	}
}

// toggle adds a row to the sum, or takes it out again. It returns its buffer for the next call.
func (s *Sum) toggle(text []byte, table string, id UUID, row Row, isChosen func(*field) bool) []byte {
	text = append(append(text[:0], table...), id[:]...)
	for _, c := range row {
		if isChosen(c.field) {
			text = append(append(text, 0), c.field.Name...)
			text = append(append(text, 0), c.value...)
		}
	}
	hash := sha256.Sum256(text)
	for i := range s {
		s[i] ^= hash[i]
	}
	return text
}
