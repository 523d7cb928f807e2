package brake

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
)

// sbLog reads northd's answers from SB's log, up to its present end.
type sbLog struct {
	*reverter
	logs   history.Logs
	walker history.Walker
	live   *dbfile.Live
	// from is the offset in the first file at which the answers begin. Once a hold is settled, they begin where it says so.
	from     int64
	hasBegun bool
	// wanted is the settled hold's text, or "".
	wanted string
}

// open reads what the journal and the file have.
func (v *reverter) open(ctx context.Context) (*sbLog, error) {
	l := &sbLog{reverter: v}
	since := v.hold.Since
	if v.hold.IsSettled() {
		l.wanted = v.holdText
	} else if v.awaitEvidence(ctx) {
		since = v.evidence.From.Time
	}
	var err error
	if l.logs, err = v.journal.Source(ctx, since.Add(-time.Minute), time.Time{}); err != nil {
		return nil, err
	}
	if l.live, err = dbfile.OpenLive(v.journal.Path()); err == nil {
		err = l.read(ctx, l.usableFiles())
	}
	if err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

// usableFiles begins with the file that has the evidence's position. Without that, all that the last file has gained comes after it.
func (l *sbLog) usableFiles() []history.Log {
	files, from := l.logs.Files, l.evidence.From
	if l.wanted != "" {
		return files
	}
	for i, file := range slices.Backward(files) {
		if from.Offset > 0 && file.Size >= from.Offset && ovsdb.Fingerprint(file, file.Size) == from.Fingerprint {
			l.from, l.isComplete = from.Offset, true
			return files[i:]
		}
	}
	l.from = 1
	return files[len(files)-1:]
}

func (l *sbLog) read(ctx context.Context, files []history.Log) error {
	last := &files[len(files)-1]
	if ovsdb.Fingerprint(last, last.Size) != ovsdb.Fingerprint(l.live, l.live.Size()) {
		return errCompacted
	}
	last.ReaderAt = l.live
	l.walker = history.Walker{Keep: ovsdb.KeepAll, Track: true, Visit: l.visit}
	if err := l.walker.Walk(ctx, files); err != nil {
		return err
	} else if damage := l.walker.Contents.Damage; damage != nil {
		return fmt.Errorf("SB's file is damaged %w", damage)
	}
	l.sb = l.walker.Contents.Database
	return nil
}

var errCompacted = errors.New("SB's file was replaced meanwhile")

func (l *sbLog) advance() error {
	if !l.live.IsAt(l.journal.Path()) {
		return errCompacted
	}
	return l.walker.Advance(l.live.Size())
}

func (l *sbLog) close() {
	l.logs.Close()
	l.live.Close()
}

func (l *sbLog) visit(sb *ovsdb.Database, entry history.Entry) {
	l.sb = sb
	if l.wanted != "" && !l.hasBegun {
		l.hasBegun = holdIn(sb) == l.wanted
		return
	}
	if entry.File == 0 && entry.Offset < l.from || isBrakes(entry) {
		return
	}
	if a := answerIn(sb, entry); len(a.rows)+len(a.flows) > 0 {
		l.answers = append(l.answers, a)
	}
}

// isBrakes reports whether an entry is a revert's own.
func isBrakes(entry history.Entry) bool {
	return !entry.IsNewFile && !entry.IsResync && slices.ContainsFunc(entry.Changes, func(d ovsdb.Difference) bool {
		return d.Table == global && StateIn(d.A.Get(column)).rounds() < StateIn(d.B.Get(column)).rounds()
	})
}

func holdIn(sb *ovsdb.Database) string {
	for _, row := range sb.Rows(global) {
		return row.Get(column).Get(HoldKey)
	}
	return ""
}
