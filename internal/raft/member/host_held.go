package member

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/lost"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// A held copy is a second name for the file, FILE.unchecked-TIME[-KIND]-SIZE, and so takes no room. A server only appends to its
// file or renames another into its place, so the first SIZE bytes stay as they were. In a copy that is held to its end,
// SIZE says how far the overwritten states were held.
const (
	unchecked = "unchecked"
	// mostHolds bounds the names of one file under a server that fails at every start.
	mostHolds = 8
)

func heldSize(name string) int64 {
	size, _ := strconv.ParseInt(name[strings.LastIndexByte(name, '-')+1:], 10, 64) // a stranger's file has no bytes to compare
	return size
}

func (h hostDisk) Hold(kind HoldKind) error {
	path := string(h.DBFile())
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	twins := slices.DeleteFunc(h.Held(), func(held Held) bool { return held.Kind != kind || held.FileID != dbfile.FileID(path) })
	if slices.ContainsFunc(twins, func(held Held) bool { return kind == HoldToItsEnd || heldSize(held.Name) == info.Size() }) {
		return nil
	}
	name := h.heldName(kind, info.Size())
	if kind == HoldToItsEnd {
		name = h.heldName(kind, 0)
	}
	if len(twins) >= mostHolds {
		return statefile.Rename(twins[len(twins)-1].Name, name)
	}
	return link(path, name)
}

func (h hostDisk) heldName(kind HoldKind, size int64) string {
	name := string(h.DBFile()) + "." + unchecked + "-" + time.Now().UTC().Format("20060102T150405.000Z")
	if kind != HoldAsItIs {
		name += "-" + string(kind)
	}
	return name + "-" + strconv.FormatInt(size, 10)
}

func link(path, name string) error {
	if err := os.Link(path, name); err != nil {
		return err
	}
	return statefile.Sync(filepath.Dir(name))
}

func (h hostDisk) HoldOverwritten(ctx context.Context, whole Held) error {
	file, info, err := ovsdb.Open(whole.Name)
	if err != nil {
		return err
	}
	defer file.Close()
	membership, _ := ovsdb.ScanCluster(ctx, file, info.Size()) // what precedes any damage counts
	if ctx.Err() != nil || membership == nil {
		return ctx.Err()
	}
	sizes := slices.DeleteFunc(membership.Overwrites, func(size int64) bool { return size <= heldSize(whole.Name) })
	if len(sizes) == 0 {
		return nil
	}
	for _, size := range sizes {
		if err := link(whole.Name, h.heldName(HoldOverwritten, size)); err != nil {
			return err
		}
	}
	stem := whole.Name[:strings.LastIndexByte(whole.Name, '-')+1]
	return statefile.Rename(whole.Name, stem+strconv.FormatInt(slices.Max(sizes), 10))
}

func (h hostDisk) Held() (all []Held) {
	for _, name := range h.DBFile().KeptAs(unchecked) {
		if heldSize(name) == 0 && !strings.HasSuffix(name, "-0") {
			continue
		}
		held := Held{Name: name, FileID: dbfile.FileID(name)}
		for _, kind := range []HoldKind{HoldProvisional, HoldDiverged, HoldOverwritten, HoldToItsEnd} {
			if strings.Contains(strings.TrimPrefix(name, string(h.DBFile())), string(kind)) {
				held.Kind = kind
			}
		}
		all = append(all, held)
	}
	return all
}

func (h hostDisk) Release(held Held) error { return statefile.Remove(held.Name) }

// openHeld returns the copy as NB of a pair that has no SB.
func (h hostDisk) openHeld(held Held) (*dbfile.OpenPair, error) {
	pair := dbfile.Open(ovn.Pair[string]{held.Name})
	pair.Interconnect = h.DB.IsInterconnect()
	if held.Kind != HoldToItsEnd {
		pair.Sizes[ovn.NB] = min(pair.Sizes[ovn.NB], heldSize(held.Name))
	}
	return pair, pair.Err(ovn.NB)
}

func (h hostDisk) ReadHeld(ctx context.Context, held Held) (log raftguard.Log, hasRows bool, err error) {
	defer debug.FreeOSMemory()
	pair, err := h.openHeld(held)
	if err != nil {
		return log, false, err
	}
	defer pair.Close()
	contents, err := dbfile.ReadPart(ctx, pair.Files[ovn.NB], pair.Sizes[ovn.NB], h.KeepsGlobalRow)
	if err != nil {
		return log, false, err
	}
	log, hasRows = raft.LogOf(h.DB, contents), contents.Database != nil && !contents.IsEmpty()
	if !hasRows || contents.Membership != nil {
		return log, hasRows, nil
	}
	survey, err := pair.Survey(ctx, dbfile.NoSchemas)
	log.Standalone = raftguard.StandaloneOf(survey.Copy)
	return log, true, err
}

func (h hostDisk) KeepLost(ctx context.Context, held Held, fork uint64) (*guard.LostWrites, error) {
	defer debug.FreeOSMemory()
	pair, err := h.openHeld(held)
	if err != nil {
		return nil, err
	}
	defer pair.Close()
	writes, err := h.writesAfter(ctx, history.Log{ReaderAt: pair.Files[ovn.NB], Size: pair.Sizes[ovn.NB]}, fork)
	if err != nil || len(writes.Rows) == 0 {
		return nil, err
	}
	saved, err := h.savePair(ctx, pair)
	if err != nil {
		return nil, err
	}
	loss, err := lost.Keep(saved, writes)
	if err != nil {
		return nil, err
	}
	h.saveLatest(ctx)
	return &loss, nil
}

func (h hostDisk) SaveHeld(ctx context.Context, held Held) error {
	pair, err := h.openHeld(held)
	if err != nil {
		return err
	}
	defer pair.Close()
	if _, err := h.savePair(ctx, pair); err != nil {
		return err
	}
	h.saveLatest(ctx)
	return nil
}

func (h hostDisk) savePair(ctx context.Context, pair *dbfile.OpenPair) (snapshot.Snapshot, error) {
	survey, err := pair.Survey(ctx, dbfile.NoSchemas)
	if err != nil {
		return snapshot.Snapshot{}, err
	}
	return h.Stores[0].Take(ctx, pair, survey, h.Name, snapshot.BeforeFollowing)
}

// saveLatest follows the snapshot of an older copy, since the latest is to be the cluster's.
func (h hostDisk) saveLatest(ctx context.Context) {
	if err := h.SaveCopy(ctx, snapshot.Periodic); err != nil {
		h.Log.Warnf("%v: no snapshot: %v", h.DB, err)
	}
}

// writesAfter sums the entries after a fork, committed or not, since Raft's rules no longer say which a client saw succeed.
// If the log does not go back that far, the rows must tell.
func (h hostDisk) writesAfter(ctx context.Context, log history.Log, fork uint64) (lost.Writes, error) {
	membership, _ := ovsdb.ScanCluster(ctx, log, log.Size) // what precedes any damage counts
	if fork == 0 || membership == nil || fork < membership.Start {
		successor, err := h.Dump(ctx, h.Address)
		if err != nil {
			return lost.Writes{}, err
		}
		return lost.Against(ctx, log, successor)
	}
	net := ovsdb.Net{}
	add := func(_ *ovsdb.Database, record ovsdb.Record) {
		if fork < record.Index {
			net.Add(record.Changes)
		}
	}
	_, err := ovsdb.Read(ctx, log, log.Size, ovsdb.Options{Keep: ovsdb.KeepAll, Track: true, Observe: add})
	return lost.Writes{Rows: lost.UsersRows(net.Differences())}, err
}
