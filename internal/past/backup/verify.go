package backup

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/progress"
)

// Verification is the outcome of a trial restore.
type Verification struct {
	OK     bool `json:"ok"`
	Moment `json:",embed"`
	// Loss is set if the latest moment follows one. The moment before it was restored too, unless LossFault says why not.
	Loss      *history.Loss `json:"loss"`
	LossFault string        `json:"loss_fault,omitzero"`
	// Served says that an ovsdb-server has opened the files, and found the same rows.
	Served bool `json:"served"`
}

// Verify restores the latest moment into a directory, and reads what each node has for it, or with all, every object of the cluster.
// Server is the path of ovsdb-server, or "".
func (b Backup) Verify(ctx context.Context, dir string, r Request, all bool, server string) (v Verification, err error) {
	cloud, err := b.cloudFor(ctx, r)
	if err != nil {
		return v, err
	}
	d := b.downloadInto(dir)
	v.Moment, err = d.moment(ctx, dir, cloud, r)
	loss, followsLoss := errors.AsType[history.LossError](err)
	if followsLoss {
		r.At = history.EndOfTime
		v.Moment, err = d.moment(ctx, dir, cloud, r)
	}
	if err != nil {
		return v, err
	}
	if followsLoss {
		if err := v.goBefore(ctx, d.aside(), cloud, loss.Loss); err != nil {
			return v, err
		}
	}
	for _, s := range cloud.spans {
		for _, side := range ovn.Both {
			d.report(s.missingGenerations(side, cloud.Losses)...)
		}
		if all || cloud.To.Sub(s.to) < staleAfter {
			if err := d.readAll(ctx, s, all); err != nil {
				return v, err
			}
		}
	}
	v.Faults, v.Unencrypted = d.faults, d.unencrypted
	if v.Paths[ovn.SB] == "" {
		v.Faults = append(v.Faults, Fault{generationsDir, "no node has shipped SB"})
	}
	for side, path := range v.Paths {
		v.Served = server != "" && path != ""
		if v.Served {
			if err := serves(ctx, server, path, ovn.DB(side).In(r.DB.IsInterconnect()), v.Counts); err != nil {
				return v, fmt.Errorf("ovsdb-server does not serve what was restored: %w", err)
			}
		}
	}
	v.OK = len(v.Faults) == 0
	return v, nil
}

// goBefore restores the moment before a loss. That may be far older than the present key, so its failure is no fault of the latest.
func (v *Verification) goBefore(ctx context.Context, d *download, cloud Cloud, loss history.Loss) error {
	dir, err := os.MkdirTemp(d.dir, "before-")
	if err != nil {
		return err
	}
	v.Loss = &loss
	before, err := d.moment(ctx, dir, cloud, Request{At: loss.Whole})
	if err != nil {
		v.LossFault = err.Error()
	} else {
		v.Moment = before
	}
	return ctx.Err()
}

// missingGenerations names those that are gone from between two others.
// Pruning leaves such a hole only after a loss, and after the end of another cluster.
func (s span) missingGenerations(side ovn.DB, losses []history.Loss) (faults []Fault) {
	generations := s.generations[side]
	followsAnother := s.notes[0] != s.nodeJournals.notes[0]
	for i := 1; i < len(generations); i++ {
		last, g := generations[i-1], generations[i]
		isWithin := (!followsAnother || last.Began.Sub(s.from) > staleAfter) && (!s.isOver || g.Began.Before(s.to))
		isMissing := last.isDone && g.Follows > last.Name
		if isWithin && isMissing && !journal.HoldsLoss(last.Began, g.Began, timesOf(losses)) {
			faults = append(faults, Fault{generationsDir + g.dir + g.Follows, "it is missing"})
		}
	}
	return faults
}

func (d *download) readAll(ctx context.Context, s span, all bool) error {
	for _, side := range ovn.Both {
		j, generations := d.journalOf(s.nodeJournals, side), s.generations[side]
		if !all {
			generations = generations[max(len(generations)-1, 0):]
		}
		for _, g := range generations {
			local, err := j.Add(g.Header)
			if err == nil {
				err = d.fetch(ctx, g, local)
			}
			if err := errors.Join(err, os.RemoveAll(local.Dir)); err != nil {
				return err
			}
		}
	}
	for _, name := range s.notes {
		var fault *Fault
		if !all {
			break
		} else if _, err := getValue[journal.Note](ctx, d.Backup, s.noteObject(name)); errors.As(err, &fault) {
			d.faults = append(d.faults, *fault)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// serves compares counts, since the server opens a file that it cannot read to the end without a word.
func serves(ctx context.Context, program, file string, db ovn.DB, want guard.Counts) error {
	defer progress.Begin(ctx, "opening the result in ovsdb-server").End()
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	server := exec.CommandContext(ctx, program, "-vconsole:err", "-vsyslog:off", "--unixctl=none", "--remote=punix:"+file+".sock", file)
	var output bytes.Buffer
	server.Stderr, server.SysProcAttr = &output, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := server.Start(); err != nil {
		return err
	}
	var exited sync.WaitGroup
	exited.Go(func() {
		_ = server.Wait() // it is killed below
		cancel()
	})
	var got guard.Counts
	err := errors.New("it has not started")
	for err != nil && process.Sleep(ctx, 20*time.Millisecond) == nil {
		got, err = daemon.Inquire(ctx, file+".sock", func(conn *ovsdb.Conn, ctx context.Context) (guard.Counts, error) {
			return daemon.AskCounts(ctx, conn, db)
		})
	}
	cancel()
	exited.Wait()
	_, share := db.Share(guard.Copy{Counts: want, Interconnect: db.IsInterconnect()})
	if err != nil || got != share {
		return fmt.Errorf("it has %s of %v, not %s: %.300s", got.Brief(), db, share.Brief(), cmp.Or(output.String(), fmt.Sprint(err)))
	}
	return nil
}

// RecordVerification leaves the time in the place, where the nodes find it for their metrics.
func (b Backup) RecordVerification(ctx context.Context, v Verification) error {
	return putValue(ctx, b, verifiedDir+strconv.FormatInt(time.Now().UnixMilli(), 10), v)
}

func (b Backup) lastVerification(ctx context.Context) (last time.Time, err error) {
	names, err := b.names(ctx, verifiedDir)
	for _, name := range names {
		ms, err := strconv.ParseInt(name, 10, 64)
		verified := time.UnixMilli(ms)
		if err == nil && verified.After(last) && time.Until(verified) < time.Hour {
			last = verified.UTC()
		}
	}
	return last, err
}
