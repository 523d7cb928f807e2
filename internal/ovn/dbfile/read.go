package dbfile

import (
	"bytes"
	"context"
	"io"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// StampKey is the key of NB_Global.external_ids that holds the stamp. Another
// format of stamp would take another key.
const StampKey = "ovndb-ocf:stamp"

// TermsKey is the key beside it that lists the terms.
const TermsKey = "ovndb-ocf:terms"

// Contents is a database file as OVN's tables give it meaning.
type Contents struct {
	*ovsdb.File
	Lineage guard.Lineage
	// Stamp is the highest in the log since the global row was inserted, so a
	// client that overwrites external_ids does not take it away. See Stamp.Outlasts.
	Stamp guard.Stamp
	// Changed is the date of the last record with tenant data, compaction aside.
	Changed time.Time
	// WipedAt is the offset of the last record if that deleted every row, as
	// the first half of a resync does, and otherwise 0.
	WipedAt int64
	// RefilledAt is the offset of the second half of the last resync, or 0.
	// Nothing before it bears on the rows.
	RefilledAt int64
}

// read replays an NB or SB file, keeping the chosen columns. From is 0, or an earlier read's RefilledAt.
func read(ctx context.Context, r io.ReaderAt, from, size int64, keep func(table, column string) bool) (*Contents, error) {
	c := &Contents{RefilledAt: from}
	var err error
	c.File, err = ovsdb.Read(ctx, r, size, ovsdb.Options{
		Keep: func(table, column string) bool {
			return table == ovn.NB.Global() || table == ovn.SB.Global() || keep != nil && keep(table, column)
		},
		From: from, Observe: c.observe,
	})
	return c, err
}

// Replay reads a file, and shows each sound transaction to an observer, which takes the place of the one in the options.
func Replay(
	ctx context.Context, r io.ReaderAt, size int64, options ovsdb.Options, observe func(*Contents, *ovsdb.Database, ovsdb.Record),
) (c *Contents, err error) {
	c = &Contents{RefilledAt: options.From}
	options.Observe = func(db *ovsdb.Database, record ovsdb.Record) {
		c.observe(db, record)
		observe(c, db, record)
	}
	c.File, err = ovsdb.Read(ctx, r, size, options)
	return c, err
}

// ReadPart replays the first size bytes of a file, with the chosen columns.
func ReadPart(ctx context.Context, r io.ReaderAt, size int64, keep func(table, column string) bool) (*Contents, error) {
	return read(ctx, r, 0, size, keep)
}

// ReadFile replays an NB or SB file, keeping the chosen columns.
func ReadFile(ctx context.Context, path string, keep func(table, column string) bool) (*Contents, error) {
	return ReadFrom(ctx, path, 0, keep)
}

// ReadFrom is ReadFile from an earlier read's RefilledAt.
func ReadFrom(ctx context.Context, path string, from int64, keep func(table, column string) bool) (*Contents, error) {
	f, info, err := ovsdb.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return read(ctx, f, from, info.Size(), keep)
}

// ReadStream is ReadFile of what a Stream writes, with every column.
func ReadStream(ctx context.Context, stream Stream) (*Contents, error) {
	return readStream(ctx, stream, ovsdb.KeepAll)
}

// CheckStream is ReadStream for the counts alone.
func CheckStream(ctx context.Context, stream Stream) (*Contents, error) {
	return readStream(ctx, stream, nil)
}

func readStream(ctx context.Context, stream Stream, keep func(table, column string) bool) (*Contents, error) {
	var text bytes.Buffer
	if err := stream(&text); err != nil {
		return nil, err
	}
	return read(ctx, bytes.NewReader(text.Bytes()), 0, int64(text.Len()), keep)
}

func (c *Contents) observe(db *ovsdb.Database, record ovsdb.Record) {
	if !record.First && slices.ContainsFunc(record.Tables, ovn.IsTenantTable) && IsPlausible(record.Date) {
		c.Changed = record.Date.UTC()
	}
	if len(record.Tables) > 0 && c.WipedAt > 0 {
		c.WipedAt, c.RefilledAt = 0, record.Offset
	}
	for _, global := range record.Tables {
		if !ovn.IsGlobal(global) {
			continue
		}
		before, highest := c.Lineage, c.Stamp
		c.Lineage, c.Stamp = "", guard.Stamp{}
		for id, row := range db.Rows(global) {
			c.Lineage, c.Stamp = guard.Lineage(id.String()), StampIn(row.Get("external_ids"))
		}
		if c.Lineage == before && highest.Outlasts(c.Stamp) {
			c.Stamp = highest
		}
		if before != "" && db.IsEmpty() {
			c.WipedAt = record.Offset
		}
	}
}

// IsPlausible keeps out a date that JSON could not carry in a report.
func IsPlausible(date time.Time) bool { return date.Year() >= 1970 && date.Year() < 9999 }

// StampIn reads the stamp in a global row's external_ids.
func StampIn(externalIDs ovsdb.Datum) guard.Stamp {
	stamp, _ := guard.ParseStamp(externalIDs.Get(StampKey)) // what is no stamp counts as none
	return stamp
}
