package raftsim

import (
	"errors"
	"slices"
)

var errAborted = errors.New("ovsdb-server has aborted")

// receive takes a leader's whole log. Raft takes entries with one term and index for the same, and a committed entry for safe.
// Neither holds once disks were put back.
func (s *server) receive(leader *server) {
	s.term, s.leads, s.connected = leader.term, false, !s.joining
	if s.has != leader.last {
		before := s.last
		if !s.takeEntries(leader) {
			s.node.report("%v aborts over a committed entry that its leader lacks", s.node)
			s.damaged = true
			s.exit(errAborted)
			return
		}
		if before != nil {
			// Raft rightly overwrites what nobody has acknowledged, even if "raft recover" on another node later commits it.
			s.node.disk.had &^= before.writes &^ s.last.writes &^ s.node.acknowledged
		}
		s.has = leader.last
		s.node.disk.had |= s.last.at(leader.last.index).writes
	}
	if leader.committed.index > s.committed.index {
		s.committed = s.last.at(leader.committed.index)
	}
}

func (s *server) takeEntries(leader *server) bool {
	if s.isJoining() {
		s.start, s.last, s.committed = leader.start, leader.last, leader.start
		return true
	}
	own, theirs := s.last.at(leader.last.index), leader.last.at(s.last.index)
	for own.term != theirs.term {
		own, theirs = own.before, theirs.before
	}
	switch {
	case own.index < leader.start.index && s.committed.index <= leader.start.index:
		// The leader has compacted what the follower needs, and sends its snapshot.
		s.node.disk.closeFile()
		s.inode, s.led, s.overwritten = s.node.newID(), nil, nil
		s.start, s.last, s.committed = leader.start, leader.last, leader.start
	case theirs == leader.last:
		// Nothing conflicts, so any further entries stay.
	case own.index < s.committed.index:
		return false
	case own == theirs:
		s.truncate(own)
		s.last = leader.last
	default:
		s.node.say("%v takes entry %d for its leader's, which is another", s.node, own.index)
		s.truncate(own)
		for index := own.index + 1; index <= leader.last.index; index++ {
			next := leader.last.at(index)
			own = own.then(next.term, next.id, next.change)
		}
		s.last = own
	}
	return true
}

// truncate drops the entries after one. Their records stay in the file.
func (f *file) truncate(last *entry) {
	if f.last != last {
		f.overwritten = append(slices.Clip(f.overwritten), *f)
		f.last = last
	}
}

// compact begins the file anew at the last committed entry.
func (s *server) compact() {
	if !s.joining && s.start != s.committed {
		s.node.say("%v compacts its log up to entry %d", s.node, s.committed.index)
		s.node.disk.closeFile()
		s.inode, s.start, s.overwritten = s.node.newID(), s.committed, nil
	}
}
