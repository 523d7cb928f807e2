package ovsdb

import (
	"hash/maphash"
	"math/bits"
)

// rowSet holds a table's rows in the order in which they were first named. With
// a million rows nearly every lookup in a Go map misses the cache, and reading
// would take longer per row the larger a file is. So rows are reached in order
// where they can be, and otherwise through an index that is small.
//
// The zero value is empty. Even get changes it, so it is for one goroutine at a time.
type rowSet struct {
	chunks     [][]slot
	slots, len int
	// next is tried first: two copies of a table mostly list their rows in one order.
	next int
	// index is probed linearly. An entry has a UUID's hash above its slot's number plus one.
	index []uint64
	// hasTwins says that add was given one UUID twice.
	hasTwins bool
}

// slot belongs to one UUID for good, whether or not that row exists at the moment.
type slot struct {
	id     UUID
	row    Row
	refs   int32 // strong references to it
	exists bool
}

// chunkSize spares a large table from being copied as it grows.
const chunkSize = 1024

var rowSeed = maphash.MakeSeed()

func (s *rowSet) at(n int) *slot { return &s.chunks[n/chunkSize][n%chunkSize] }

// probe returns the entry of the index that has a UUID, or else the empty one where it belongs.
func (s *rowSet) probe(id UUID, hash uint64) *uint64 {
	for i := int(hash >> 32); ; i++ {
		if entry := &s.index[i&(len(s.index)-1)]; *entry == 0 || *entry>>32 == hash>>32 && s.at(int(uint32(*entry))-1).id == id {
			return entry
		}
	}
}

func hashOf(id UUID) uint64 { return maphash.Comparable(rowSeed, id) >> 32 << 32 }

// isIndexed is false while a table is filled for the first time. Indexing its
// rows afterwards lets the processor wait for many entries at once.
func (s *rowSet) isIndexed() bool { return s.index != nil }

// add makes a slot for a UUID that has none. That may move the others, so a
// pointer from at must not be kept across it, nor across slotOf.
func (s *rowSet) add(id UUID) int {
	if s.slots%chunkSize == 0 {
		s.chunks = append(s.chunks, make([]slot, 0, min(s.slots, chunkSize)))
	}
	last := &s.chunks[len(s.chunks)-1]
	*last = append(*last, slot{id: id})
	s.slots++
	return s.slots - 1
}

// reindex leaves room for one more slot, in an index that is at most three quarters full.
func (s *rowSet) reindex() {
	if 4*s.slots < 3*len(s.index) {
		return
	}
	s.index = make([]uint64, 1<<bits.Len(uint(s.slots*4/3+4)))
	for n := range s.slots {
		id := s.at(n).id
		hash := hashOf(id)
		entry := s.probe(id, hash)
		*entry, s.hasTwins = hash|uint64(n+1), s.hasTwins || *entry != 0
	}
}

// find returns the number of a UUID's slot, or -1.
func (s *rowSet) find(id UUID) int {
	if s.next >= s.slots || s.at(s.next).id != id {
		s.reindex()
		s.next = int(uint32(*s.probe(id, hashOf(id)))) - 1
	}
	s.next++
	return s.next - 1
}

// slotOf is find, but makes the slot if there is none.
func (s *rowSet) slotOf(id UUID) int {
	n := s.find(id)
	if n < 0 {
		hash := hashOf(id)
		n = s.add(id)
		*s.probe(id, hash) = hash | uint64(n+1)
	}
	return n
}

func (s *rowSet) get(id UUID) (row Row, exists bool) {
	if n := s.find(id); n >= 0 {
		return s.at(n).row, s.at(n).exists
	}
	return nil, false
}

func (s *rowSet) set(n int, row Row) {
	slot := s.at(n)
	if !slot.exists {
		s.len++
	}
	slot.row, slot.exists = row, true
}

func (s *rowSet) put(id UUID, row Row) { s.set(s.slotOf(id), row) }

// remove takes the slot of a row that exists.
func (s *rowSet) remove(n int) {
	slot := s.at(n)
	slot.row, slot.exists = nil, false
	s.len--
}

// all is an iter.Seq2. Rows may be changed meanwhile, but none added.
func (s *rowSet) all(yield func(UUID, Row) bool) {
	for _, chunk := range s.chunks {
		for i := range chunk {
			if chunk[i].exists && !yield(chunk[i].id, chunk[i].row) {
				return
			}
		}
	}
}
