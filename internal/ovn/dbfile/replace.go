package dbfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// Stream writes the contents of a database file. A nil Stream stands for
// "leave this file as it is".
type Stream func(io.Writer) error

// CopyOf returns a Stream for the first length bytes of a file, or all if length is negative.
func CopyOf(path string, length int64) Stream {
	return func(w io.Writer) error {
		f, info, err := ovsdb.Open(path)
		if err != nil {
			return err
		}
		defer f.Close()
		if length < 0 {
			length = info.Size()
		}
		_, err = io.CopyN(w, f, length)
		return err
	}
}

// Replacement is the record that makes replacing two files one step: once it
// is on disk, whoever next opens the copy finishes the work.
type Replacement struct {
	Replace ovn.Pair[bool] `json:"replace"`
	Marks   *Marks         `json:"marks,omitzero"`
}

// Previous is where a file waits while its successor has yet to sync or to serve.
func (f Files) Previous(db ovn.DB) string { return f.Path(db) + ".previous" }

// Commit puts staged files in place. Their servers must be stopped.
func (f Files) Commit(replacement Replacement) error {
	if err := statefile.Write(f.sidecar("replacement"), replacement); err != nil {
		return err
	}
	return f.FinishReplacement()
}

// FinishReplacement completes a replacement that was cut off, if there is one.
func (f Files) FinishReplacement() error {
	path := f.sidecar("replacement")
	replacement, err := statefile.Read[Replacement](path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil && replacement.Marks != nil {
		err = statefile.Write(f.sidecar("marks"), replacement.Marks)
	}
	for _, db := range ovn.Both {
		if err == nil && replacement.Replace[db] && statefile.Exists(f.File(db).Staged()) {
			err = f.File(db).Swap()
		}
	}
	if err != nil {
		return fmt.Errorf("finish replacing the databases: %w", err)
	}
	return errors.Join(os.Remove(path), statefile.Sync(filepath.Dir(path)))
}

// DiscardStaged removes successors that were not put in place.
func (f Files) DiscardStaged() {
	// A replacement that is still there needs them.
	if !statefile.Exists(f.sidecar("replacement")) {
		_ = errors.Join(f.File(ovn.NB).Unstage(), f.File(ovn.SB).Unstage()) // the next stage removes them too
	}
}

// KeepPrevious gives a file a second name, under which it outlasts its replacement.
func (f Files) KeepPrevious(db ovn.DB) error {
	if !statefile.Exists(f.Path(db)) || statefile.Exists(f.Previous(db)) {
		return nil
	}
	return os.Link(f.Path(db), f.Previous(db))
}

// StagePrevious makes the previous file the successor.
func (f Files) StagePrevious(db ovn.DB) error {
	return errors.Join(f.File(db).Unstage(), os.Link(f.Previous(db), f.File(db).Staged()))
}

// Saver saves the copy. Whatever replaces a file calls it first, and gives up if it fails.
type Saver func(context.Context) error

// StageRewrite stages a database's rows in the form that every OVS reads, in a
// schema that they fit, and compares the result with them row by row.
// "ovsdb-tool convert" is too slow for a promotion, and can exit 0 with no rows.
func (f Files) StageRewrite(ctx context.Context, db ovn.DB, original *ovsdb.Database, schema *ovsdb.Schema) error {
	if err := f.File(db).Stage(func(w io.Writer) error { return original.WriteAs(w, schema) }); err != nil {
		return err
	}
	return HasRows(ctx, f.File(db).Staged(), original)
}

// HasRows says how a file differs from a database that was written to it, if it does.
func HasRows(ctx context.Context, path string, original *ovsdb.Database) error {
	result, err := ReadFile(ctx, path, ovsdb.KeepAll)
	switch {
	case err != nil:
		return err
	case result.Damage != nil:
		return LossError{Err: result.Damage}
	}
	if err := original.SameRows(result.Database); err != nil {
		return LossError{err}
	}
	return nil
}

// LossError is a rewrite that ran to its end and did not keep the data.
type LossError struct{ Err error }

func (e LossError) Error() string { return e.Err.Error() }

// WriteNew writes a database to a file that must not exist. The file gets its
// name only once it has been read back and compared row by row.
func WriteNew(ctx context.Context, path string, rows *ovsdb.Database) error {
	return CreateChecked(path, rows.Write, func(partial string) error { return HasRows(ctx, partial, rows) })
}

// CreateChecked writes a file that must not exist, and gives it its name once it has passed a check.
func CreateChecked(path string, stream Stream, check func(partial string) error) error {
	partial := fmt.Sprintf("%s.partial-%d", path, os.Getpid())
	if err := statefile.Create(partial, 0o600, stream); err != nil {
		return err
	}
	defer os.Remove(partial)
	if err := check(partial); err != nil {
		return err
	}
	if err := os.Link(partial, path); err != nil {
		return err
	}
	return statefile.Sync(filepath.Dir(path))
}

// Marks is what the agent knows of a copy that its files cannot tell.
type Marks struct {
	// Restored is the head that a restore left, until the next sync.
	Restored *guard.Head `json:"restored,omitzero"`
	// FailedUpgrade is why the copy with that Fingerprint did not convert to those Schemas.
	FailedUpgrade string            `json:"failed_upgrade,omitzero"`
	Fingerprint   guard.Fingerprint `json:"fingerprint,omitzero"`
	Schemas       string            `json:"schemas,omitzero"`
}

func (f Files) applyMarks(c *guard.Copy) error {
	m, err := statefile.Read[Marks](f.sidecar("marks"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if info, err := os.Lstat(f.Layout.File(ovn.NB)); err == nil {
		c.Linked = info.Mode()&fs.ModeSymlink != 0
	}
	c.Restored = m.Restored != nil && *m.Restored == c.Head
	if c.SchemaFault == "" && m.Fingerprint == c.Fingerprint() && m.Schemas == f.schemasKey() {
		c.SchemaFault = m.FailedUpgrade
	}
	return nil
}

// DropMarks records that the copy is now the master's, or in step with it.
func (f Files) DropMarks() error {
	return statefile.Remove(f.sidecar("marks"), f.Previous(ovn.NB), f.Previous(ovn.SB))
}

// MarkFailedUpgrade makes later reports say what only a real conversion showed.
func (f Files) MarkFailedUpgrade(c guard.Copy, cause error) error {
	m := Marks{FailedUpgrade: fmt.Sprintf("the upgrade lost data: %.200v", cause), Fingerprint: c.Fingerprint(), Schemas: f.schemasKey()}
	if c.Restored {
		m.Restored = &c.Head
	}
	return statefile.Write(f.sidecar("marks"), m)
}
