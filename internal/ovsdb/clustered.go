package ovsdb

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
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

// raftRecord is a record of a clustered file: the header, an entry of the log,
// or a note of a term, a vote or a commit.
type raftRecord struct {
	offset int64

	name, cluster, server, address, note string
	joining                              bool
	servers                              map[string]string
	index, timer                         uint64

	// A schema begins the database anew with rows, or converts it if there are none.
	schema *Schema
	rows   *io.SectionReader
}

// replayClustered first finds the entries that stand, since a later one can
// take the place of an earlier, and then applies them. Entries that the file
// does not know to be committed count: the leader may have acknowledged them.
func (f *File) replayClustered(log *recordLog, options Options) error {
	header, err := log.nextRaftRecord()
	if err != nil {
		return fmt.Errorf("no Raft header: %w", err)
	}
	if header.name == "" || header.server == "" || !header.joining && (header.schema == nil || header.cluster == "") {
		log.offset = 0
		return errors.New("the Raft header is incomplete")
	}
	f.Membership = &Membership{Cluster: header.cluster, Server: header.server, Address: header.address, Joining: header.joining}
	f.Database = NewDatabase(&Schema{Name: header.name})
	if f.Membership.Joining {
		log.offset = log.end
		return nil
	}
	entries, fault := f.Membership.scan(log, header)
	if slices.ContainsFunc(entries, func(e raftRecord) bool { return e.schema != nil && e.rows == nil }) {
		// The new schema's indexes and references may need any column.
		options.Keep = KeepAll
	}
	txn := newTransaction(f.Database)
	for i, entry := range entries {
		if err := f.applyEntry(txn, entry, options.Keep); err != nil {
			log.offset = entry.offset
			return err
		}
		if options.Observe != nil && entry.rows != nil {
			options.Observe(f.Database, txn.record(i == 0, entry.offset))
		}
	}
	if fault != nil {
		return fault
	}
	return f.finish()
}

// scan returns the header and the entries that stand, up to any fault.
func (m *Membership) scan(log *recordLog, header raftRecord) (entries []raftRecord, fault error) {
	for entries = append(entries, header); fault == nil; {
		record, err := log.nextRaftRecord()
		switch next := header.index + uint64(len(entries)); {
		case err != nil:
			fault = err
		case record.index == 0:
			m.Left = m.Left || record.note == "left"
		case record.index <= header.index || record.index > next:
			log.offset, fault = record.offset, fmt.Errorf("entry %d stands where %d belongs", record.index, next)
		default:
			entries = append(entries[:record.index-header.index], record)
		}
	}
	for _, entry := range entries {
		if m.Index = entry.index; entry.servers != nil {
			m.Servers = entry.servers
		}
		if entry.timer > 0 {
			m.ElectionTimer = entry.timer
		}
	}
	m.Left = m.Left || m.Servers[m.Server] == ""
	if errors.Is(fault, io.EOF) || errors.Is(fault, errTorn) {
		fault = nil
	}
	return entries, fault
}

func (f *File) applyEntry(txn *transaction, entry raftRecord, keep func(table, column string) bool) error {
	switch {
	case entry.schema != nil && entry.rows == nil:
		f.Database = f.converted(entry.schema)
	case entry.schema != nil:
		f.Database = newDatabase(entry.schema, keep)
	}
	if txn.db = f.Database; entry.rows == nil {
		return nil
	}
	err := txn.apply(entry.rows, func() (bool, error) {
		return outline(io.NewSectionReader(entry.rows, 0, entry.rows.Size()), new(Record))
	})
	f.HasDiffs = f.HasDiffs || txn.flagged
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

func (l *recordLog) nextRaftRecord() (r raftRecord, err error) {
	r.offset = l.offset
	err = l.next(func(body io.Reader, start, _ int64) error {
		s := newScanner(body)
		for s.expect('{'); s.more('}'); {
			r.readMember(s, io.NewSectionReader(l.file, start, l.end-start))
		}
		s.end()
		return s.err
	})
	return r, err
}

func (r *raftRecord) readMember(s *scanner, body io.ReaderAt) {
	var err error
	switch string(s.key()) {
	case "data", "prev_data":
		// It is [schema, rows], and either may be null.
		s.expect('[')
		if schema := locateObject(s, body); schema != nil {
			r.schema, err = parseSchemaFrom(schema, schema.Size())
		}
		s.expect(',')
		r.rows = locateObject(s, body)
		s.expect(']')
	case "name":
		r.name = string(s.word())
	case "cluster_id":
		r.cluster = string(s.word())
	case "server_id":
		r.server = string(s.word())
	case "local_address":
		r.address = string(s.word())
	case "note":
		r.note = string(s.word())
	case "remote_addresses":
		r.joining = true
		s.skip(1)
	case "servers", "prev_servers":
		r.servers = map[string]string{}
		for s.expect('{'); s.more('}'); {
			id := string(s.key())
			r.servers[id] = string(s.word())
		}
	case "index", "prev_index":
		r.index, err = strconv.ParseUint(string(s.literal()), 10, 63)
	case "election_timer", "prev_election_timer":
		r.timer, err = strconv.ParseUint(string(s.literal()), 10, 63)
	default:
		s.skip(1)
	}
	s.fail(err)
}

// locateObject passes over an object and returns its text, or nil for a null.
func locateObject(s *scanner, body io.ReaderAt) *io.SectionReader {
	if s.null() {
		return nil
	}
	start := s.offset()
	if s.skip(2); s.err != nil {
		return nil
	}
	return io.NewSectionReader(body, start, s.offset()-start)
}
