package raftsim

import (
	"context"
	"maps"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft/member"
)

// disk is all that a node keeps through a crash.
type disk struct {
	file *file
	// aside holds the files with rows that the node has given up.
	aside []*file
	held  []heldFile
	// marks holds, for each provisional cluster, what the node had before.
	marks    map[guard.ClusterID]raftguard.Answer
	snapshot *file
	// had is every write that its files have had, and kept those that it has reported as lost.
	had, kept writes
	// since is when it was put into its node.
	since int
	// isDeploying says that it has marked a cluster since it last saw one become real.
	isDeploying bool
	// isOutdated says that it was out of its node during "raft recover", or while the log forked.
	isOutdated bool
}

type heldFile struct {
	member.Held
	file
	// searched counts its overwritten states that were held.
	searched int
}

func (d *disk) clone() *disk {
	c := *d
	c.aside, c.held, c.marks = slices.Clone(d.aside), slices.Clone(d.held), maps.Clone(d.marks)
	if d.file != nil {
		c.file = new(*d.file)
	}
	return &c
}

func (n *node) hold(kind member.HoldKind) {
	d := n.disk
	if d.file == nil || slices.ContainsFunc(d.held, func(h heldFile) bool {
		isSame := kind == member.HoldToItsEnd || h.last == d.file.last && h.committed == d.file.committed
		return h.FileID == d.file.inode && h.Kind == kind && isSame
	}) {
		return
	}
	d.held = append(d.held, heldFile{Held: member.Held{Name: n.newID(), FileID: d.file.inode, Kind: kind}, file: *d.file})
}

// contentsOf returns the present file for the copy that holds that to its end.
func (d *disk) contentsOf(h *heldFile) *file {
	if h.Kind == member.HoldToItsEnd && d.file != nil && h.FileID == d.file.inode {
		return d.file
	}
	return &h.file
}

func (d *disk) heldLogs() (logs []raftguard.Log) {
	for i := range d.held {
		logs = append(logs, d.contentsOf(&d.held[i]).log())
	}
	return logs
}

func (n *node) holdOverwritten(whole *heldFile) {
	f := n.disk.contentsOf(whole)
	states := f.overwritten[whole.searched:]
	whole.searched = len(f.overwritten)
	for _, state := range states {
		held := member.Held{Name: n.newID(), FileID: state.inode, Kind: member.HoldOverwritten}
		n.disk.held = append(n.disk.held, heldFile{Held: held, file: state})
	}
}

// holdsACopy also counts a state of the present file that a leader has overwritten.
func (d *disk) holdsACopy() bool {
	return slices.ContainsFunc(d.held, func(h heldFile) bool {
		return h.Kind != member.HoldToItsEnd || h.FileID != d.file.inode || h.searched < len(d.file.overwritten)
	})
}

// closeFile comes before another file takes the present one's place.
func (d *disk) closeFile() {
	for i, h := range d.held {
		if h.Kind == member.HoldToItsEnd && d.file != nil && h.FileID == d.file.inode {
			d.held[i].file = *d.file
		}
	}
}

func (d *disk) commit(staged *file) {
	d.closeFile()
	if d.file != nil && !d.file.isJoining() {
		d.aside = append(d.aside, d.file)
	}
	d.file = staged
}

// runnerDisk is the Runner's Disk.
type runnerDisk struct{ *process }

// Lock has nobody to keep out, since an operator's command here restarts the node.
func (p runnerDisk) Lock(context.Context) (func(), error) { return func() {}, nil }

func (p runnerDisk) IsFull() bool { return false }

func (p runnerDisk) FileID() string {
	if p.disk.file == nil {
		return ""
	}
	return p.disk.file.inode
}

func (p runnerDisk) Examine(context.Context) (member.File, error) {
	f := p.disk.file
	switch {
	case f == nil:
		return member.File{}, nil
	case f.cluster == "":
		return member.File{Exists: true, Copy: new(copyOf(f))}, nil
	}
	m := f.membership()
	file := member.File{Exists: true, IsClustered: true, IsDamaged: f.damaged, Membership: m, Log: f.log()}
	if !f.isJoining() {
		file.Lineage, file.Counts = f.last.lineage, f.last.writes.counts()
		m.Servers = make(map[string]string, len(f.last.members))
		for _, listed := range f.last.members {
			m.Servers[listed.id] = listed.remote
		}
	}
	return file, nil
}

func copyOf(f *file) guard.Copy {
	stamp := guard.Stamp{Term: 1, Seq: uint32(f.last.writes.count())}
	head := guard.Head{Lineages: guard.Lineages{NB: f.last.lineage}, Stamp: stamp}
	return guard.Copy{Head: head, Counts: f.last.writes.counts(), Digest: guard.Digest(stamp.String())}
}

func (p runnerDisk) ScanLog(context.Context) (raftguard.Log, error) {
	p.pause()
	return raft.LogIn(p.disk.file.membership()), nil
}

func (p runnerDisk) StageJoin(_ context.Context, cluster raftguard.Cluster) error {
	p.pause()
	p.staged = p.newJoin(cluster)
	return nil
}

func (p runnerDisk) StageCluster(_ context.Context, _ uint64, standalone *guard.Copy) (guard.ClusterID, error) {
	p.pause()
	var first rows
	if standalone != nil {
		first = p.disk.file.last.rows
	}
	p.staged = p.newCluster(first, 1)
	p.staged.last.keys = &member.LeaderKeys{History: raftguard.FirstHistory(p.staged.cluster, standalone)}
	return p.staged.cluster, nil
}

func (p runnerDisk) Commit() (string, error) {
	p.pause()
	if old := p.disk.file; old != nil && !old.isJoining() && len(old.last.members) == 1 {
		if _, isMarked := p.disk.marks[old.cluster]; isMarked {
			p.result.GivenUp++
		}
	}
	p.disk.commit(p.staged)
	p.report("%v has a file of cluster %v as %s", p, p.staged.cluster, p.staged.id)
	return "", nil
}

func (p runnerDisk) MarkProvisional(cluster guard.ClusterID, before raftguard.Answer) error {
	if p.disk.marks == nil {
		p.disk.marks = map[guard.ClusterID]raftguard.Answer{}
	}
	p.disk.marks[cluster], p.disk.isDeploying = before, true
	return nil
}

func (p runnerDisk) ProvisionalMark(cluster guard.ClusterID) (raftguard.Answer, bool) {
	before, isMarked := p.disk.marks[cluster]
	return before, isMarked
}

func (p runnerDisk) ClearProvisionalMark(cluster guard.ClusterID) error {
	delete(p.disk.marks, cluster)
	p.disk.isDeploying = false
	p.pause()
	return nil
}

func (p runnerDisk) Save(context.Context, snapshot.Reason) error {
	p.pause()
	if saved := *p.disk.file; !saved.isJoining() {
		p.disk.snapshot = &saved
	}
	return nil
}

func (p runnerDisk) Snapshots() []snapshot.Snapshot {
	s := p.disk.snapshot
	if s == nil {
		return nil
	}
	return []snapshot.Snapshot{{ID: "latest", Manifest: snapshot.Manifest{Copy: copyOf(s), NB: &snapshot.File{Cluster: s.cluster}}}}
}

func (p runnerDisk) Hold(kind member.HoldKind) error {
	p.hold(kind)
	return nil
}

func (p runnerDisk) HoldOverwritten(_ context.Context, held member.Held) error {
	p.holdOverwritten(p.find(held))
	return nil
}

func (p runnerDisk) Held() (held []member.Held) {
	for i := range p.disk.held {
		held = append(held, p.disk.held[i].Held)
	}
	return held
}

func (p runnerDisk) find(held member.Held) *heldFile {
	return &p.disk.held[slices.IndexFunc(p.disk.held, func(h heldFile) bool { return h.Held == held })]
}

func (p runnerDisk) ReadHeld(_ context.Context, held member.Held) (raftguard.Log, bool, error) {
	f := p.find(held)
	return f.log(), !f.isJoining(), nil
}

func (p runnerDisk) KeepLost(_ context.Context, held member.Held, fork uint64) (*guard.LostWrites, error) {
	p.pause()
	if p.server == nil {
		return nil, errNoServer
	}
	f := p.find(held)
	lost := f.last.writes &^ p.server.committed.writes
	if fork > 0 && int(fork) >= f.start.index {
		lost = f.last.writes &^ f.last.at(int(fork)).writes
	}
	if lost == 0 {
		return nil, nil
	}
	p.disk.kept |= lost
	p.noteLoss(lost)
	return &guard.LostWrites{Rows: lost.count()}, nil
}

// SaveHeld keeps nothing that the oracle counts: a snapshot that is not reported hides a loss.
func (p runnerDisk) SaveHeld(context.Context, member.Held) error { return nil }

func (p runnerDisk) Release(held member.Held) error {
	p.disk.held = slices.DeleteFunc(p.disk.held, func(h heldFile) bool { return h.Held == held })
	return nil
}
