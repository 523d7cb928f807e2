package ovsdb

import (
	"errors"
	"io"
	"slices"
)

// Membership is a server's place in a Raft cluster, as its file records it.
type Membership struct {
	// Cluster is empty while a server that joins has yet to learn it.
	Cluster, Server string
	Address         string
	// Servers maps each member's ID to its address.
	Servers map[string]string
	// Index is that of the last entry, and ElectionTimer is in milliseconds, or 0 for the default.
	Index, ElectionTimer uint64
	// Joining says that the file has no data yet, and Left that no server can run on it again.
	Joining, Left bool
	// Start and StartTerm are those of the state that the file begins with.
	Start, StartTerm uint64
	// Committed is the last entry that the file marks so, and Received the last that another server wrote as the leader.
	Committed, Received uint64
	// Terms are those of the entries after Start.
	Terms []LogTerm
	// LastID is that of the last entry that holds a transaction.
	LastID string
	// Overwrites has the offset of each record that replaces entries. The bytes before it are the file that still had those.
	Overwrites []int64
}

// LogTerm is the entries of one term in a member's file.
type LogTerm struct {
	Number, First uint64
	// FirstData is the index of the first that holds a transaction, or 0, and FirstID is that entry's ID.
	FirstData uint64
	FirstID   string
}

// IsClustered reports whether the file at a path begins as a clustered one does.
func IsClustered(path string) bool {
	f, info, err := Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	log, err := newRecordLog(f, 0, info.Size())
	return err == nil && log.isClustered()
}

// replayClustered first finds the entries that stand, since a later one can
// take the place of an earlier, and then applies them. Entries that the file
// does not know to be committed count: the leader may have acknowledged them.
func (f *File) replayClustered(log *recordLog) error {
	var header raftRecord
	var err error
	header, f.Membership, err = log.raftHeader()
	if err != nil {
		return err
	}
	f.Database = NewDatabase(&Schema{Name: header.name})
	if f.Membership.Joining {
		log.offset = log.end
		return nil
	}
	entries, fault := f.Membership.scan(log, header)
	if slices.ContainsFunc(entries, func(e raftRecord) bool { return e.schema != nil && e.rows == nil }) {
		// The new schema's indexes and references may need any column.
		f.options.Keep = KeepAll
	}
	txn := newTransaction(f.Database)
	for _, entry := range entries {
		if err := f.applyEntry(txn, entry); err != nil {
			log.offset = entry.offset
			return err
		}
	}
	if fault != nil {
		return fault
	}
	return f.finish()
}

// applyLaterEntries gives up at an entry that does not simply follow the last.
func (f *File) applyLaterEntries(log *recordLog) error {
	for txn := newTransaction(f.Database); ; {
		entry, err := log.nextRaftRecord()
		switch {
		case isEnd(err):
			return nil
		case err != nil:
			return err
		case entry.index == 0:
			continue
		case entry.index != f.Membership.Index+1 || entry.schema != nil:
			return errors.New("an entry replaces another, or converts the database")
		}
		f.Membership.Index++
		f.Membership.noteEntry(entry)
		if err := f.applyEntry(txn, entry); err != nil {
			return err
		}
	}
}

func (f *File) applyEntry(txn *transaction, entry raftRecord) error {
	switch {
	case entry.schema != nil && entry.rows == nil:
		if err := f.makeWhole(); err != nil {
			return err
		}
		f.Database = f.converted(entry.schema)
	case entry.schema != nil:
		f.begin(entry.schema)
	}
	txn.db, txn.tracks = f.Database, f.options.Track && entry.schema == nil
	if entry.rows == nil {
		return nil
	}
	txn.start = offsetOf(entry.rows)
	err := txn.apply(entry.rows, io.NewSectionReader(entry.rows, 0, entry.rows.Size()))
	if err == nil && f.options.Observe != nil {
		record := txn.record(!f.hasRecord, entry.offset)
		record.Cluster, record.Index = f.Membership.Cluster, entry.index
		f.options.Observe(f.Database, record)
	}
	f.HasDiffs, f.hasRecord = f.HasDiffs || txn.flagged, true
	return err
}

// converted returns the rows and values that another schema has a place for.
func (db *Database) converted(schema *Schema) *Database {
	result := NewDatabase(schema)
	txn := newTransaction(result)
	for name, table := range result.tables {
		for id, old := range db.Rows(name) {
			var row Row
			for _, c := range old {
				if f := table.fields[c.field.Name]; f != nil {
					row = row.with(f, c.value)
					txn.refer(f, c.value, +1)
				}
			}
			table.rows.put(id, row)
		}
	}
	return result
}
