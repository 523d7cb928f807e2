package backup

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/parallel"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/resources"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

const (
	// progressInterval is how often a shipper that has nothing to say tells that it lives.
	progressInterval = 10 * time.Second
	pruneInterval    = 24 * time.Hour
	// verifiedInterval is how often the place is asked when it was last verified.
	verifiedInterval = 10 * time.Minute
	// startPatience is how long a single run waits for a journal that is being begun.
	startPatience = time.Minute
	// shipperBuffers is one journal's room for segments, which are read, compressed, encrypted and read back.
	shipperBuffers = 8 * journal.SegmentSize
)

// Service says what Run ships, and how.
type Service struct {
	// Journals come in pairs, NB first.
	Journals []journal.Journal
	Node     guard.Node
	Log      events.Log
	// Keep is the age at which Run prunes, or 0 if it never does. Once has it return when the place has everything.
	Keep time.Duration
	Once bool
	// Record records the journals until its context ends, unless another process does.
	Record func(context.Context)
	// IsFollower reports at once whether another node is known to take a database's writes.
	IsFollower func(context.Context, ovn.DB) bool
}

type run struct {
	Backup
	Service

	mark *mark

	mutex    sync.Mutex
	progress Progress
	written  time.Time
	caughtUp map[ovn.DB]time.Time
	faults   map[ovn.DB]error
}

// Run ships until the context ends. A place that is slow or down costs the databases nothing.
func (b Backup) Run(ctx context.Context, service Service) error {
	resources.LimitToBuffers(int64(len(service.Journals)) * shipperBuffers)
	r := &run{Backup: b, Service: service, caughtUp: map[ovn.DB]time.Time{}, faults: map[ovn.DB]error{}}
	file := filepath.Join(service.Journals[0].File(progressDir), fmt.Sprintf("%.8x.json", sha256.Sum256([]byte(b.Place.String()))))
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	brief, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	unlock, err := statefile.Lock(brief, file+".lock")
	if err != nil {
		return fmt.Errorf("this node may ship to %v already: %w", b.Place, err)
	}
	defer unlock()
	r.progress, _ = statefile.Read[Progress](file) // the first run has none
	r.progress.Place, r.progress.File, r.progress.Once, r.progress.Started = b.Place.String(), file, r.Once, time.Now().UTC()

	r.mark = &mark{Backup: b, progressFile: file, hasShipped: !r.progress.CaughtUp.IsZero()}

	wasRecorded := r.Journals[0].IsRecorded()
	ctx, stop := context.WithCancel(ctx)
	var recorder sync.WaitGroup
	recorder.Go(func() { r.Record(ctx) })
	defer recorder.Wait()
	defer stop()
	if r.Once {
		r.awaitJournals(ctx, wasRecorded)
	}
	steps := []func() error{func() error { return r.lookAfterPlace(ctx) }}
	for i, j := range r.Journals {
		steps = append(steps, func() error {
			defer func() {
				if !r.Once {
					stop() // only a panic ends it early
				}
			}()
			return r.shipJournal(ctx, r.shipperOf(j, r.Journals[i&^1]))
		})
	}
	if !r.Once {
		return parallel.Do(append(steps, func() error { return r.watchGaps(ctx) })...)
	}
	if err := parallel.Do(steps...); err != nil {
		return err
	}
	return r.searchForLosses(ctx, true)
}

func (r *run) shipperOf(j, nb journal.Journal) *shipper {
	return &shipper{Backup: r.Backup, journal: j, nb: nb, node: r.Node, mark: r.mark, horizon: r.Keep}
}

// watchGaps searches for losses at the start, and after each time that was not recorded.
func (r *run) watchGaps(ctx context.Context) error {
	for isFirst := true; process.Sleep(ctx, progressInterval) == nil; {
		r.mutex.Lock()
		isShipping := r.progress.Fault == "" && len(r.caughtUp) == len(r.Journals)
		r.mutex.Unlock()
		if !isShipping {
			continue
		}
		err := r.searchForLosses(ctx, isFirst)
		isFirst = isFirst && err != nil
		if err != nil && ctx.Err() == nil {
			r.Log.Warnf("%v", err)
		}
		_ = process.Sleep(ctx, verifiedInterval) // the loop sees the end
	}
	return nil
}

// searchForLosses reads each NB's journal since the last search, if that has a gap, or if nothing may have watched it.
func (r *run) searchForLosses(ctx context.Context, wasUnwatched bool) error {
	r.mutex.Lock()
	since, began := r.progress.Searched, time.Now().UTC()
	r.mutex.Unlock()
	if !since.IsZero() {
		since = earlier(since, began).Add(-history.LossSpan)
	}
	followsGap := func(g journal.Generation) bool { return g.Follows == "" && g.Began.After(since) }
	for _, j := range r.Journals {
		if j.DB.Side() != ovn.NB || !wasUnwatched && !slices.ContainsFunc(j.Generations(), followsGap) {
			continue
		}
		if err := r.shipperOf(j, j).shipLosses(ctx, since); err != nil {
			return fmt.Errorf("search %v for losses: %w", j.DB, err)
		}
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.progress.Searched = began
	r.save()
	return nil
}

// awaitJournals gives a recorder that has just begun the time to take up the files.
func (r *run) awaitJournals(ctx context.Context, wasRecorded bool) {
	isBehind := func(j journal.Journal) bool {
		notes := j.Notes()
		if !j.IsCurrent() {
			return true
		}
		if j.DB.Side() != ovn.NB {
			return false
		}
		started := r.progress.Started.Truncate(time.Millisecond)
		return len(notes) == 0 || !wasRecorded && notes[len(notes)-1].Time.Before(started)
	}
	for slices.ContainsFunc(r.Journals, func(j journal.Journal) bool { return statefile.Exists(j.Path()) && isBehind(j) }) {
		if time.Since(r.progress.Started) > startPatience || process.Sleep(ctx, 50*time.Millisecond) != nil {
			return
		}
	}
}

func (r *run) shipJournal(ctx context.Context, s *shipper) error {
	defer s.close()
	defer s.deletions.Wait()
	for {
		began := time.Now()
		hasBacklog, err := s.round(ctx, shipInterval/2)
		if err == nil && !hasBacklog && statefile.Exists(s.journal.Path()) && !s.isLive() && !s.journal.IsCurrent() {
			err = errors.New("the journal has not taken up the database's file")
		}
		if ctx.Err() != nil && !r.Once {
			return nil
		}
		r.note(s, began, err)
		if r.Once && (err != nil || !hasBacklog) {
			return r.fault(s.journal.DB)
		} else if !hasBacklog || err != nil {
			r.awaitRound(ctx, s.journal.DB, began, err == nil)
		}
	}
}

// awaitRound lets a follower wait longer, but only for as long as it is one.
func (r *run) awaitRound(ctx context.Context, db ovn.DB, last time.Time, mayRest bool) {
	for pause := shipInterval - time.Since(last); process.Sleep(ctx, pause) == nil; pause = shipInterval {
		if !mayRest || time.Since(last) >= followerInterval || !r.IsFollower(ctx, db) {
			return
		}
	}
}

func (r *run) fault(db ovn.DB) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.faults[db]
}

// note keeps the outcome of a round that began at some time.
func (r *run) note(s *shipper, began time.Time, err error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	db, p, before := s.journal.DB, &r.progress, r.progress.Fault
	r.faults[db] = nil
	if err != nil {
		r.faults[db] = fmt.Errorf("%v: %w", db, err)
	} else {
		r.caughtUp[db] = began.UTC()
	}
	if len(r.caughtUp) == len(r.Journals) {
		p.CaughtUp = slices.MinFunc(slices.Collect(maps.Values(r.caughtUp)), time.Time.Compare)
	}
	p.LastWrite, p.Fault = later(p.LastWrite, s.lastWrite), ""
	for _, j := range r.Journals {
		if fault := r.faults[j.DB]; fault != nil {
			p.Fault = fault.Error()
			break
		}
	}
	switch {
	case r.Once:
	case p.Fault != "" && before == "":
		r.Log.Warnf("the backup is falling behind: %s", p.Fault)
	case p.Fault == "" && before != "":
		r.Log.Infof("the backup to %s has caught up", p.Place)
	case time.Since(r.written) < progressInterval && time.Since(p.Started) > progressInterval:
		return
	}
	r.save()
}

func (r *run) save() {
	r.written = time.Now()
	_ = statefile.WriteVolatile(r.progress.File, r.progress) // status then shows it as behind
}

// lookAfterPlace learns of verifications, and prunes.
func (r *run) lookAfterPlace(ctx context.Context) error {
	var pruned time.Time
	for {
		if verified, err := r.lastVerification(ctx); err == nil {
			r.mutex.Lock()
			r.progress.Verified = verified
			r.save()
			r.mutex.Unlock()
		}
		if r.Keep > 0 && time.Since(pruned) > pruneInterval {
			plan, err := r.PlanPrune(ctx, r.Keep)
			if err == nil {
				err = r.Prune(ctx, plan)
			}
			if err == nil {
				pruned = time.Now()
			} else if ctx.Err() == nil && !errors.Is(err, place.ErrNoRoot) {
				r.Log.Warnf("prune: %v", err)
			}
		}
		if r.Once || process.Sleep(ctx, verifiedInterval) != nil {
			return nil //nolint:nilerr // that is how the service ends
		}
	}
}
