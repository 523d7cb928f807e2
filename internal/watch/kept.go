package watch

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/lost"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/filewatch"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

// keptKinds are the names under which a database's earlier files stay beside it, as FILE.KIND-TIME.
var keptKinds = []string{"damaged", "aside", "memory"}

const (
	// A file is kept just before another takes its place, so that is when to look. The pause lets a server load the new one.
	keptPause, keptInterval = 2 * time.Second, time.Hour
	// fillPause spaces the looks at a successor that has yet to get its rows.
	fillPause = time.Minute
	// judgeAgain spaces the reads of a file that has to stay.
	judgeAgain = 24 * time.Hour
)

// pruneKeptFiles brings a database's earlier files under the snapshots' retention.
func (d Database) pruneKeptFiles(ctx context.Context) error {
	changes := filewatch.New()
	defer changes.Close()
	p := pruner{Database: d, judged: map[string]time.Time{}}
	for {
		changes.OnReplace(d.Journal.Path())
		pause := keptInterval
		if !p.judge(ctx) {
			pause = fillPause
		}
		if err := p.prune(ctx); err != nil {
			return err
		}
		if err := changes.Wait(ctx, pause); err != nil {
			return err
		}
		_ = process.Sleep(ctx, keptPause) // the next wait sees the end of the context
	}
}

type pruner struct {
	Database
	// judged has when each file was last compared with the live one.
	judged map[string]time.Time
}

type keptFile struct {
	path, time string
	size       int64
}

// keptFiles lists them, the oldest first.
func keptFiles(live dbfile.File) (files []keptFile) {
	for _, kind := range keptKinds {
		for _, path := range live.KeptAs(kind) {
			// What an operator has made of such a file, by adding to its name, is the operator's.
			date := strings.TrimPrefix(path, string(live)+"."+kind+"-")
			_, badDate := time.Parse(dbfile.KeptTime, date)
			info, err := os.Lstat(path)
			if badDate == nil && err == nil && info.Mode().IsRegular() {
				files = append(files, keptFile{path, date, info.Size()})
			}
		}
	}
	slices.SortFunc(files, func(a, b keptFile) int { return strings.Compare(a.time, b.time) })
	return files
}

// judge marks the spare files, and reports false if the live one cannot tell yet. It comes
// before any pruning is due: rows that users delete later would look like a kept file's own.
func (p pruner) judge(ctx context.Context) bool {
	live := dbfile.FileAt(p.Journal.Path())
	files := slices.DeleteFunc(keptFiles(live), func(file keptFile) bool {
		return dbfile.Spare.IsOn(file.path) || time.Since(p.judged[file.path]) < judgeAgain || dbfile.File(file.path).IsInUse()
	})
	if len(files) == 0 {
		return true
	}
	defer debug.FreeOSMemory()
	successor := p.readSuccessor(ctx, live)
	if successor == nil {
		return false
	}
	snapshots, _ := p.Store.List() // those that cannot be opened hold nothing
	for _, file := range files {
		p.judged[file.path] = time.Now()
		if p.isSpare(ctx, file.path, successor, snapshots) {
			dbfile.Spare.Set(file.path)
		}
	}
	return true
}

// prune deletes spare files, the oldest first, while there are more of them than of the snapshots that the retention
// allows, or while they and the snapshots together are too large. The newest stays, as evidence.
func (p pruner) prune(ctx context.Context) error {
	live := dbfile.FileAt(p.Journal.Path())
	files := keptFiles(live)
	if len(files) < 2 {
		return nil
	}
	snapshots, _ := p.Store.List() // those that cannot be opened do not count
	count, bytes := len(files), int64(0)
	for _, s := range snapshots {
		bytes += s.Bytes
	}
	for _, path := range p.Journal.Paths() {
		for _, file := range keptFiles(dbfile.FileAt(path)) {
			bytes += file.size
		}
	}
	var successor *dbfile.Contents
	for _, file := range files[:len(files)-1] {
		if count <= p.Store.Retention.Count && bytes <= p.Store.Retention.Bytes {
			break
		}
		if !dbfile.Spare.IsOn(file.path) || dbfile.File(file.path).IsInUse() {
			continue
		}
		if successor == nil {
			defer debug.FreeOSMemory()
			successor = p.readSuccessor(ctx, live)
			if successor == nil {
				return nil
			}
		}
		if err := dbfile.RemoveKept(file.path); err != nil {
			return err
		}
		p.Log.Infof("deleted %s, which was beyond the snapshots' retention and held nothing of its own", file.path)
		count, bytes = count-1, bytes-file.size
	}
	return nil
}

// readSuccessor returns nil unless the live file is sound and filled.
func (p pruner) readSuccessor(ctx context.Context, live dbfile.File) *dbfile.Contents {
	keep := ovsdb.KeepAll
	if p.Journal.DB == ovn.SB {
		keep = ovn.IsSBsOwn
	}
	contents, err := dbfile.ReadFile(ctx, string(live), keep)
	if err != nil || contents.Damage != nil || contents.Lineage == "" {
		return nil
	}
	return contents
}

// isSpare reports whether a file is known to hold nothing of its own.
func (p pruner) isSpare(ctx context.Context, path string, successor *dbfile.Contents, snapshots []snapshot.Snapshot) bool {
	file, info, err := ovsdb.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	contents, err := dbfile.ReadPart(ctx, file, info.Size(), nil)
	if err != nil {
		return false
	}
	// What follows the damage cannot be compared, but a server that wrote this database again from its memory had all of it.
	if contents.Damage != nil {
		return dbfile.Mended.IsOn(path) && (contents.Lineage == "" || contents.Lineage == successor.Lineage)
	}
	if p.isKeptAsLost(ctx, io.NewSectionReader(file, 0, info.Size()), snapshots) {
		return true
	}
	if contents.Database != nil && contents.Schema.Name != successor.Schema.Name {
		return false
	}
	writes, err := lost.Against(ctx, history.Log{ReaderAt: file, Size: info.Size()}, successor.Database)
	return err == nil && !slices.ContainsFunc(writes.Rows, func(d ovsdb.Difference) bool { return p.isOwn(d, successor.Database) })
}

// isOwn passes over the rows of SB that northd fills from NB.
func (p pruner) isOwn(d ovsdb.Difference, successor *ovsdb.Database) bool {
	if p.Journal.DB != ovn.SB {
		return true
	}
	if d.Table != "Port_Binding" {
		return ovn.IsSBsOwn(d.Table, "_uuid")
	}
	now, _ := successor.Row(d.Table, d.ID) // a missing row has no chassis
	return d.B.Get("chassis") != "" && d.B.Get("chassis") != now.Get("chassis")
}

// isKeptAsLost reports whether a snapshot has the same bytes, and stays until an operator dismisses its lost writes.
func (p pruner) isKeptAsLost(ctx context.Context, file io.Reader, snapshots []snapshot.Snapshot) bool {
	sum := sha256.New()
	if _, err := io.Copy(sum, file); err != nil {
		return false
	}
	return slices.ContainsFunc(snapshots, func(s snapshot.Snapshot) bool {
		saved := ovn.Pair[*snapshot.File]{s.NB, s.SB}[p.Journal.DB.Side()]
		return s.Lost != nil && saved != nil && saved.SHA256 == fmt.Sprintf("%x", sum.Sum(nil)) && s.Verify(ctx) == nil
	})
}
