package brake

import (
	"context"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
)

// sbLog reads northd's answers from SB's log, up to its present end.
type sbLog struct {
	*reverter
	tailer *journal.Tailer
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
	l.tailer = v.journal.Tail(l.visit)
	if err := l.tailer.Begin(ctx, since.Add(-time.Minute), l.usableFiles); err != nil {
		l.tailer.Close()
		return nil, err
	}
	l.tailer.Flush()
	return l, nil
}

// usableFiles begins with the file that has the evidence's position. Without that, all that the last file has gained comes after it.
func (l *sbLog) usableFiles(logs history.Logs) []history.Log {
	files, from := logs.Files, l.evidence.From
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
