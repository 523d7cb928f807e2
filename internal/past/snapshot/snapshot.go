// Package snapshot keeps compressed, verified copies of a node's databases.
//
// A snapshot is a directory with a manifest and each database file gzipped as
// it was, so gunzip and the stock tools are enough to use one.
package snapshot

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

const (
	manifestName = "manifest.json"
	lostName     = "lost.json"
)

// Reason is why a snapshot was taken.
type Reason string

// The reasons.
const (
	Periodic Reason = "periodic"
	AtStop   Reason = "stop"
	Manual   Reason = "manual"
	// Imported holds files that an operator has restored.
	Imported Reason = "import"
	// BeforeLoss is the moment before a loss, cut from the logs afterwards.
	BeforeLoss Reason = "loss"
	// The others precede something that replaces the copy.
	BeforeFollowing Reason = "overwrite"
	BeforeRewrite   Reason = "conversion"
	BeforeRestore   Reason = "restore"
	BeforeUpdate    Reason = "update"
)

// Manifest describes a snapshot.
type Manifest struct {
	Taken  time.Time  `json:"taken"`
	Reason Reason     `json:"reason"`
	Node   guard.Node `json:"node"`
	Copy   guard.Copy `json:"copy"`
	// NB and SB are nil for a file that did not exist.
	NB *File `json:"nb,omitzero"`
	SB *File `json:"sb,omitzero"`
}

func (m Manifest) id() string {
	return m.Taken.UTC().Format("20060102T150405.000Z") + "-" + string(m.Reason)
}

// File describes a database file before compression.
type File struct {
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
	// Cluster is set for a Raft member's file.
	Cluster guard.ClusterID `json:"cluster_id,omitzero"`
}

// Snapshot is one snapshot on disk.
type Snapshot struct {
	ID       string `json:"id"`
	Dir      string `json:"dir"`
	Bytes    int64  `json:"bytes"`
	Manifest `json:",embed"`
	// Lost is set if the copy has acknowledged writes that its successor never had.
	Lost *guard.LostWrites `json:"lost,omitzero"`
}

// IsIn reports whether a directory is a snapshot's.
func IsIn(dir string) bool { return dir != "" && statefile.Exists(filepath.Join(dir, manifestName)) }

// Open reads the manifest of the snapshot in a directory.
func Open(dir string) (Snapshot, error) {
	manifest, err := statefile.Read[Manifest](filepath.Join(dir, manifestName))
	s := Snapshot{ID: filepath.Base(dir), Dir: dir, Manifest: manifest}
	for _, db := range ovn.Both {
		if info, err := os.Stat(s.path(db)); err == nil {
			s.Bytes += info.Size()
		}
	}
	lost, lostErr := statefile.Read[guard.LostWrites](filepath.Join(dir, lostName))
	if lostErr == nil {
		s.Lost = &lost
	} else if err == nil && !errors.Is(lostErr, fs.ErrNotExist) {
		err = lostErr
	}
	return s, err
}

// MarkLost records the writes that only this snapshot has. It is not pruned until they are dismissed.
func (s Snapshot) MarkLost(lost guard.LostWrites) error {
	return statefile.Write(filepath.Join(s.Dir, lostName), lost)
}

func (s Snapshot) path(db ovn.DB) string {
	return filepath.Join(s.Dir, db.In(s.Copy.Interconnect).FileName()+".gz")
}

func (s Snapshot) file(db ovn.DB) *File { return ovn.Pair[*File]{s.NB, s.SB}[db.Side()] }

// Cluster returns the Raft cluster that one of the files belonged to, or "".
func (s Snapshot) Cluster(db ovn.DB) guard.ClusterID { return cmp.Or(s.file(db), new(File)).Cluster }

// IsClustered reports whether it holds a Raft member's file.
func (s Snapshot) IsClustered() bool { return s.Cluster(ovn.NB)+s.Cluster(ovn.SB) != "" }

// Has reports whether a database's file existed.
func (s Snapshot) Has(db ovn.DB) bool { return s.file(db) != nil }

// IsGood reports whether the snapshot is undamaged and holds some databases, or if none are named, both.
func (s Snapshot) IsGood(dbs ...ovn.DB) bool {
	if len(dbs) == 0 {
		dbs = []ovn.DB{ovn.NB.In(s.Copy.Interconnect), ovn.SB.In(s.Copy.Interconnect)}
	}
	return s.Copy.Damage == "" && !slices.ContainsFunc(dbs, func(db ovn.DB) bool {
		lineage, _ := db.Share(s.Copy)
		return lineage == ""
	})
}

// Stream returns a function that writes one database out, and fails unless its
// size and checksum are the manifest's.
func (s Snapshot) Stream(ctx context.Context, db ovn.DB) dbfile.Stream {
	return func(w io.Writer) error {
		if err := s.extract(ctx, db, w); err != nil {
			return fmt.Errorf("snapshot %s: %v: %w", s.ID, db, err)
		}
		return nil
	}
}

func (s Snapshot) extract(ctx context.Context, db ovn.DB, w io.Writer) error {
	want := s.file(db)
	if want == nil {
		return errors.New("the file did not exist when it was taken")
	}
	f, err := os.Open(s.path(db))
	if err != nil {
		return err
	}
	defer f.Close()
	plain, err := gzip.NewReader(f)
	if err != nil {
		return err
	}
	got, err := copySummed(ctx, w, io.LimitReader(plain, want.Size+1))
	if err == nil && (got.Size != want.Size || got.SHA256 != want.SHA256) {
		err = errors.New("the contents do not match the manifest's checksum")
	}
	return err
}

// Verify reads the snapshot back and checks it against its manifest.
func (s Snapshot) Verify(ctx context.Context) error {
	for _, db := range ovn.Both {
		if s.file(db) != nil {
			if err := s.Stream(ctx, db)(io.Discard); err != nil {
				return err
			}
		}
	}
	return nil
}

// Fault says why the snapshot cannot be restored, by its manifest, or returns nil.
func (s Snapshot) Fault() error {
	switch {
	case s.Copy.Damage != "":
		return errors.New(s.Copy.Damage)
	case s.IsGood() || s.IsClustered() && s.Copy.Lineages != guard.Lineages{}:
		return nil
	case s.Copy.Missing != "":
		return fmt.Errorf("%s did not exist", s.Copy.Missing)
	}
	return errors.New("a database has no global row")
}

// Prove says why the snapshot would not restore, or returns nil. Beyond Verify it
// replays every record, and compares the result with the manifest.
func (s Snapshot) Prove(ctx context.Context) error {
	if err := s.Fault(); err != nil {
		return fmt.Errorf("snapshot %s would not restore, and is kept only as evidence: %w", s.ID, err)
	}
	for _, db := range ovn.Both {
		db = db.In(s.Copy.Interconnect)
		if !s.Has(db) {
			continue
		}
		contents, err := dbfile.CheckStream(ctx, s.Stream(ctx, db))
		if err != nil {
			return err
		} else if contents.Damage != nil {
			return fmt.Errorf("snapshot %s would not restore: %v is damaged %w", s.ID, db, contents.Damage)
		}
		if lineage, counts := db.Share(s.Copy); lineage != contents.Lineage || !counts.Match(ovn.CountsIn(contents.Database)) {
			found := ovn.CountsIn(contents.Database)
			return fmt.Errorf("snapshot %s: %v has %s, and the manifest says %s", s.ID, db, found.Brief(), counts.Brief())
		}
	}
	return nil
}

// compress saves as much of a file as its survey found worth keeping.
func (s Snapshot) compress(ctx context.Context, db ovn.DB, plain io.ReaderAt, survey dbfile.FileSurvey) (*File, error) {
	var file File
	err := statefile.Create(s.path(db), 0o600, func(w io.Writer) (err error) {
		packed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // the level is valid
		file, err = copySummed(ctx, packed, io.NewSectionReader(plain, 0, survey.Length))
		return errors.Join(err, packed.Close())
	})
	file.Cluster = survey.Cluster
	if err == nil && file.Size != survey.Length {
		err = fmt.Errorf("%v was cut short while it was being saved", db)
	}
	return &file, err
}

func copySummed(ctx context.Context, w io.Writer, r io.Reader) (file File, err error) {
	const chunk = 4 << 20
	hash := sha256.New()
	for n := int64(chunk); n == chunk; file.Size += n {
		if ctx.Err() != nil {
			return File{}, context.Cause(ctx)
		}
		n, err = io.Copy(io.MultiWriter(w, hash), io.LimitReader(r, chunk))
		if err != nil {
			return File{}, err
		}
	}
	file.SHA256 = hex.EncodeToString(hash.Sum(nil))
	return file, nil
}
