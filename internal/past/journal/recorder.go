package journal

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/filewatch"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

const (
	// flushInterval is the least time between two segments. Until then, readers use the database's own file.
	flushInterval = 30 * time.Second
	// pruneInterval is also how often an idle recorder looks at the file.
	pruneInterval = 5 * time.Minute
	// missingInterval is how often it looks for a file that does not exist.
	missingInterval = time.Second
)

var errNoRoom = errors.New("the journal has no room left, within its limit and the disk's reserve")

// Recorder writes a journal. It only ever reads the database's file, so nothing that befalls it reaches the server.
type Recorder struct {
	Journal
	Retention Retention
	Log       events.Log

	file       *dbfile.Live
	generation Generation
	// copied is the end of what is in segments, and room how many more bytes those may take.
	copied          mark
	room            int64
	flushed, pruned time.Time
	// checked names the generation that was last checked for damage, at checkedAt.
	checked   string
	checkedAt time.Time
	// sizes has the bytes on disk of each generation that has ended.
	sizes map[string]int64
	fault string
}

// Run records until the context ends. While another process does, it stands by.
func (r *Recorder) Run(ctx context.Context) error {
	unlock, err := statefile.AwaitLock(ctx, r.File(recorderLock))
	if err != nil {
		return err
	}
	defer unlock()
	changes := filewatch.New()
	defer changes.Close()
	defer func() { r.file.Close() }()
	for {
		path, isLast := r.Path(), ctx.Err() != nil
		changes.OnReplace(path)
		r.report(r.step(path, changes, isLast))
		if isLast {
			return nil
		}
		_ = changes.Wait(ctx, r.pause(path, changes)) // the next round is the last
	}
}

// pause wakes the recorder for the first write after a segment, and for no other.
func (r *Recorder) pause(path string, changes *filewatch.Watcher) time.Duration {
	if r.file == nil || !r.file.IsAt(path) {
		return missingInterval
	}
	if r.file.Size() == r.copied.to {
		changes.OnWrite(path)
		if r.file.Size() == r.copied.to {
			return pruneInterval
		}
	}
	return max(time.Until(r.flushed.Add(flushInterval)), missingInterval)
}

func (r *Recorder) step(path string, changes *filewatch.Watcher, isLast bool) error {
	if time.Since(r.pruned) >= pruneInterval {
		r.prune(0)
	}
	if r.file != nil && (r.generation.isOverwritten(r.file) || !r.copied.isIn(r.file)) {
		r.file.Close()
		r.file = nil
	}
	if r.file == nil || !r.file.IsAt(path) {
		if err := r.changeFile(path, changes); err != nil {
			return err
		}
	} else if !isLast && time.Since(r.flushed) < flushInterval {
		return errNotDue
	}
	if time.Since(r.checkedAt) >= pruneInterval {
		r.checkedAt = time.Now()
		r.checkNext()
	}
	return r.flush()
}

// errNotDue says that nothing was tried.
var errNotDue = errors.New("no segment is due")

// changeFile finishes the file that has lost its name, and takes up the one that has it.
func (r *Recorder) changeFile(path string, changes *filewatch.Watcher) error {
	next, err := dbfile.OpenLive(path)
	if err != nil || ovsdb.Fingerprint(next, next.Size()) == "" {
		next.Close()
		changes.OnWrite(path)
		if err := r.flush(); err != nil {
			return err
		}
		return errNotDue // it has no rows yet
	}
	renames, generations := changes.Renames(path), r.Generations()
	last := Generation{Header: Header{Chain: strings.ToLower(rand.Text()[:8])}}
	if len(generations) > 0 {
		last = generations[len(generations)-1]
	}
	if r.file == nil && last.IsOf(next) {
		r.file, r.generation, r.copied = next, last, markAt(next, End(last.Segments()).To)
		return nil
	}
	lastWrite, isWhole := last.lastSeen(), false
	if r.file != nil {
		r.mend()
		info, err := r.file.Stat()
		isWhole = err == nil && r.flush() == nil && renames <= 1 && info.Size() == r.copied.to
		if isWhole {
			lastWrite = info.ModTime()
		}
	}
	header := last.headerAfter(next, lastWrite)
	header.Name = nameAfter(last.Name)
	if isWhole {
		header.Follows, header.FollowsSize = r.generation.Name, r.copied.to
	}
	generation, err := r.Add(header)
	r.file.Close()
	if err != nil {
		r.file = nil
		next.Close()
		return err
	}
	r.file, r.generation, r.copied = next, generation, mark{}
	return nil
}

const nameFormat = "20060102T150405.000Z"

// IsGenerationName reports whether a recorder could have given a generation that name.
func IsGenerationName(name string) bool {
	t, err := time.Parse(nameFormat, name)
	return err == nil && t.Format(nameFormat) == name
}

// nameAfter goes by the clock, unless that has been set back.
func nameAfter(last string) string {
	if t, err := time.Parse(nameFormat, last); err == nil && time.Since(t) < time.Millisecond {
		return t.Add(time.Millisecond).Format(nameFormat)
	}
	return time.Now().UTC().Format(nameFormat)
}

func (r *Recorder) flush() error {
	if r.file == nil || r.file.Size() <= r.copied.to {
		return nil
	}
	r.flushed = time.Now()
	for size := r.file.Size(); ; {
		end, err := Cut(r.file, r.copied.to, size, r.write)
		if err != nil || end == r.copied.to {
			return err
		}
		r.copied = markAt(r.file, end)
	}
}

func (r *Recorder) write(s Segment, plain []byte) error {
	packed := Compress(nil, plain)
	size := onDisk(int64(len(packed)))
	if r.room < size || r.spareRoom() < size {
		r.prune(size)
		if r.room < size {
			return errNoRoom
		}
	}
	r.room -= size
	return r.generation.store(s, packed)
}

func (g Generation) store(s Segment, packed []byte) error {
	return statefile.Replace(g.PathOf(s), 0o600, func(w io.Writer) error {
		_, err := w.Write(packed)
		return err
	})
}

func (r *Recorder) spareRoom() int64 { return dbfile.SpareRoom(r.File(""), r.Paths()) }

// report says once that recording has stopped, and once that it goes on.
func (r *Recorder) report(err error) {
	switch {
	case errors.Is(err, errNotDue):
	case err == nil:
		if os.Remove(r.File(pausedMark)) == nil || r.fault != "" {
			r.Log.Infof("the journal of %v is recorded again", r.DB)
		}
		r.fault = ""
	case r.fault == "":
		r.fault = err.Error()
		r.Log.Warnf("the journal of %v is not being recorded: %v", r.DB, err)
		_ = os.WriteFile(r.File(pausedMark), nil, 0o600) // status also names a full disk
	}
	if errors.Is(err, fs.ErrNotExist) {
		r.file.Close()
		r.file = nil // somebody has deleted the generation
	}
}
