package ovsdb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// raftRecord is a record of a clustered file: the header, an entry of the log,
// or a note of a term, a vote, a leader or a commit.
type raftRecord struct {
	offset int64
	// members names those that it has.
	members []string

	name, cluster, server, address string
	note, vote, leader, id         string
	servers                        map[string]string
	term, index, commit, timer     uint64
	// A schema begins the database anew with rows, or converts it if there are none.
	schema *Schema
	rows   *io.SectionReader
}

// ScanCluster checks a member's file as the server does when it opens one, and applies no entry.
// That costs little more than reading it.
func ScanCluster(ctx context.Context, r io.ReaderAt, size int64) (*Membership, error) {
	log, err := newRecordLog(cancellable{ctx, r}, 0, size)
	if err != nil {
		return nil, err
	}
	header, m, err := log.raftHeader()
	if err == nil && !m.Joining {
		_, err = m.scan(log, header)
	}
	if err != nil {
		return m, &Damage{Offset: log.offset, Cause: err}
	}
	return m, nil
}

func (l *recordLog) raftHeader() (header raftRecord, m *Membership, err error) {
	header, err = l.nextRaftRecord()
	if err != nil {
		return header, nil, fmt.Errorf("no Raft header: %w", err)
	}
	joining, required, optional := header.has("remote_addresses"), "name server_id local_address ", "cluster_id"
	if joining {
		required += "remote_addresses"
	} else {
		required, optional = required+"cluster_id prev_servers prev_index prev_data prev_eid prev_term", "prev_election_timer"
	}
	err = header.checkMembers(required, optional)
	if err == nil && !joining && header.schema == nil {
		err = errors.New("it has no schema")
	}
	if err != nil {
		l.offset = 0
		return header, nil, fmt.Errorf("the Raft header is incomplete: %w", err)
	}
	return header, &Membership{Cluster: header.cluster, Server: header.server, Address: header.address, Joining: joining}, nil
}

// raftLog is the state that the server rebuilds from its records.
type raftLog struct {
	// entries begins with the header.
	entries      []raftRecord
	term, commit uint64
	vote         string
	overwrites   []int64
}

// scan returns the header and the entries that stand, up to any fault.
func (m *Membership) scan(log *recordLog, header raftRecord) (entries []raftRecord, fault error) {
	state := raftLog{entries: []raftRecord{header}, commit: header.index}
	led := map[uint64]bool{}
	for fault == nil {
		var record raftRecord
		record, fault = log.nextRaftRecord()
		if fault != nil {
			break
		}
		fault = state.add(record)
		if fault != nil {
			log.offset = record.offset
		}
		m.Left = m.Left || fault == nil && record.note == "left"
		if record.leader == m.Server {
			led[record.term] = true
		}
	}
	m.describeLog(state, led)
	for _, entry := range state.entries {
		m.Index, m.LastID = entry.index, cmp.Or(entry.id, m.LastID)
		if entry.servers != nil {
			m.Servers = entry.servers
		}
		m.ElectionTimer = cmp.Or(entry.timer, m.ElectionTimer)
	}
	m.Left = m.Left || m.Servers[m.Server] == ""
	if isEnd(fault) {
		fault = nil
	}
	return state.entries, fault
}

// describeLog takes the terms in which this server was the leader.
func (m *Membership) describeLog(log raftLog, led map[uint64]bool) {
	header := log.entries[0]
	m.Start, m.StartTerm, m.Committed = header.index, header.term, log.commit
	m.Overwrites = log.overwrites
	for _, entry := range log.entries[1:] {
		m.noteEntry(entry)
		if !led[entry.term] {
			m.Received = entry.index
		}
	}
}

func (m *Membership) noteEntry(entry raftRecord) {
	if len(m.Terms) == 0 || m.Terms[len(m.Terms)-1].Number != entry.term {
		m.Terms = append(m.Terms, LogTerm{Number: entry.term, First: entry.index})
	}
	term := &m.Terms[len(m.Terms)-1]
	if term.FirstID == "" && entry.id != "" {
		term.FirstData, term.FirstID = entry.index, entry.id
	}
}

// add holds a record to the rules by which ovsdb-server refuses to open a log.
func (l *raftLog) add(r raftRecord) error {
	if err := r.checkKind(); err != nil {
		return err
	}
	if r.term > l.term {
		l.term, l.vote = r.term, ""
	}
	first := l.entries[0].index
	switch end := first + uint64(len(l.entries)); {
	case r.commit > 0 && (r.commit < l.commit || r.commit >= end):
		return fmt.Errorf("entry %d is marked as committed, where the log has %d committed and ends at %d", r.commit, l.commit, end-1)
	case r.commit > 0:
		l.commit = r.commit
	case r.vote != "" && (r.term < l.term || l.vote != "" && l.vote != r.vote):
		return fmt.Errorf("a vote in term %d follows another vote or a later term", r.term)
	case r.vote != "":
		l.vote = r.vote
	case r.index == 0:
	case r.index <= first || r.index > end:
		return fmt.Errorf("entry %d stands where %d belongs", r.index, end)
	case r.index < l.commit:
		return fmt.Errorf("entry %d replaces a committed one", r.index)
	case r.term < l.entries[r.index-first-1].term:
		return fmt.Errorf("entry %d has an earlier term than the one before it", r.index)
	case r.index < end:
		l.overwrites = append(l.overwrites, r.offset)
		l.entries = append(l.entries[:r.index-first], r)
	default:
		l.entries = append(l.entries, r)
	}
	return nil
}

// checkKind refuses a record whose members fit no kind of record.
func (r raftRecord) checkKind() error {
	switch zero := (UUID{}).String(); {
	case r.vote == zero || r.leader == zero:
		return errors.New("the record names a server whose ID is all zeros")
	case r.has("note"):
		return r.checkMembers("note", "comment")
	case r.commit > 0:
		return r.checkMembers("commit_index", "comment")
	case r.leader != "":
		return r.checkMembers("term leader", "comment commit_index")
	case r.vote != "":
		return r.checkMembers("term vote", "comment commit_index")
	case r.index == 0:
		return r.checkMembers("term", "comment commit_index index")
	case r.has("data"):
		return r.checkMembers("term index data eid", "comment commit_index servers election_timer")
	}
	return r.checkMembers("term index", "comment commit_index servers election_timer")
}

func (r raftRecord) has(member string) bool { return slices.Contains(r.members, member) }

func (r raftRecord) checkMembers(required, optional string) error {
	for member := range strings.FieldsSeq(required) {
		if !r.has(member) {
			return fmt.Errorf("the record lacks %q", member)
		}
	}
	for _, member := range r.members {
		if !strings.Contains(" "+required+" "+optional+" ", " "+member+" ") {
			return fmt.Errorf("the record has %.40q, which does not belong there", member)
		}
	}
	return nil
}

func (l *recordLog) nextRaftRecord() (r raftRecord, err error) {
	r.offset = l.offset
	err = l.next(func(body io.Reader, start, _ int64) error {
		s := newScanner(body)
		for s.expect('{'); s.more('}'); {
			name := string(s.key())
			r.members = append(r.members, name)
			r.readMember(s, strings.TrimPrefix(name, "prev_"), io.NewSectionReader(l.file, start, l.end-start))
		}
		s.end()
		return s.err
	})
	return r, err
}

func (r *raftRecord) readMember(s *scanner, name string, body io.ReaderAt) {
	var err error
	switch name {
	case "data":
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
	case "local_address":
		r.address = string(s.word())
	case "note":
		r.note = string(s.word())
	case "cluster_id":
		r.cluster = readID(s, s.word())
	case "server_id":
		r.server = readID(s, s.word())
	case "vote":
		r.vote = readID(s, s.word())
	case "leader":
		r.leader = readID(s, s.word())
	case "eid":
		r.id = readID(s, s.word())
	case "servers":
		r.servers, err = readServers(s)
	case "term":
		r.term, err = strconv.ParseUint(string(s.literal()), 10, 63)
	case "index":
		r.index, err = strconv.ParseUint(string(s.literal()), 10, 63)
	case "commit_index":
		r.commit, err = strconv.ParseUint(string(s.literal()), 10, 63)
	case "election_timer":
		r.timer, err = strconv.ParseUint(string(s.literal()), 10, 63)
	default:
		s.skip(1)
	}
	s.fail(err)
}

func readID(s *scanner, text []byte) string {
	if _, ok := parseUUID(text); !ok {
		s.failf("%.40q is no UUID", text)
	}
	return string(text)
}

func readServers(s *scanner) (map[string]string, error) {
	servers := map[string]string{}
	for s.expect('{'); s.more('}'); {
		id := readID(s, s.key())
		servers[id] = string(s.word())
		if method, _, _ := strings.Cut(servers[id], ":"); method != "tcp" && method != "ssl" && method != "unix" {
			s.failf("%.40q is no member's address", servers[id])
		}
	}
	if len(servers) == 0 {
		return nil, errors.New("the record lists no member")
	}
	return servers, nil
}

// locateObject passes over an object and returns its text, or nil for a null.
func locateObject(s *scanner, body io.ReaderAt) *io.SectionReader {
	if s.null() {
		return nil
	}
	start := s.offset()
	s.skip(2)
	if s.err != nil {
		return nil
	}
	return io.NewSectionReader(body, start, s.offset()-start)
}
