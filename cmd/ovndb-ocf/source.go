package main

import (
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
)

// sourceOf returns what a command's line names: a snapshot, files, a backup, or else this node's journal.
// For one database, an operand may hold any.
func (w world) sourceOf(c *cli.Context, dbs ...ovn.DB) (source past.Source, closeSource func(), err error) {
	switch {
	case c.NArg() == 0:
		source, closeSource, err = w.pastOf(c)
		if own, isJournal := source.(past.Journal); isJournal && err == nil {
			err = own.CheckHas(dbs[0])
		}
		return source, closeSource, err
	case c.IsSet("from"):
		return nil, nil, usageError("give a FILE or --from, not both")
	case c.NArg() == 1 && namesSnapshot(c.Args().First()) && (len(dbs) > 1 || c.IsSet("db")):
		return w.snapshotSource(c, dbs)
	}
	o := newOperands(c, w)
	files, err := o.files(dbs)
	if err != nil {
		o.close()
		return nil, nil, err
	}
	return files, o.close, nil
}

// pastOf returns the backup, if one is given, or this node's journal.
func (w world) pastOf(c *cli.Context) (source past.Source, closeSource func(), err error) {
	if w.backup != nil {
		scratch, discard, err := scratchDir()
		request, warn := requestOf(c, time.Time{}), func(f backup.Fault) { w.warnf("%v", &f) }
		return past.Backup{Backup: *w.backup, Lineage: request.Lineage, Node: request.Node, Scratch: scratch, Warn: warn}, discard, err
	}
	h, err := w.findHost(c, node.FindOrAssume)
	return past.Journal{Node: h.Name, Of: h.Journal}, func() {}, err
}

// logOf returns one database's log in a source. It closes that if it fails.
func logOf(c *cli.Context, db ovn.DB, source past.Source, closeSource func(), err error) (history.Opener, func(), error) {
	if err != nil {
		return nil, nil, err
	}
	log, err := source.Log(c.Context, db)
	if err != nil {
		closeSource()
	}
	return log, closeSource, err
}

// pastLog is pastOf for one database's log.
func (w world) pastLog(c *cli.Context, db ovn.DB) (log history.Opener, closeLog func(), err error) {
	source, closeSource, err := w.pastOf(c)
	return logOf(c, db, source, closeSource, err)
}

// sourceLog is sourceOf for the log of --db.
func (w world) sourceLog(c *cli.Context) (log history.Opener, closeLog func(), err error) {
	source, closeSource, err := w.sourceOf(c, pastDB(c))
	return logOf(c, pastDB(c), source, closeSource, err)
}

func namesSnapshot(name string) bool {
	return snapshot.IsIn(name) || snapshot.IsName(name)
}

func (w world) snapshotSource(c *cli.Context, dbs []ovn.DB) (source past.Source, closeSource func(), err error) {
	h, err := w.findHost(c, node.FindOrAssume)
	if err != nil {
		return nil, nil, err
	}
	found, err := h.Stores().Find(c.Args().First(), dbs...)
	if err != nil {
		return nil, nil, err
	}
	scratch, discard, err := scratchDir()
	return past.Snapshot{Snapshot: found, Name: c.Args().First(), Scratch: scratch}, discard, err
}

// files opens every operand.
func (o *operands) files(dbs []ovn.DB) (past.Files, error) {
	files := past.Files{Name: strings.Join(o.c.Args().Slice(), " and ")}
	if len(dbs) == 1 && o.c.NArg() == 1 {
		if o.c.Command.Name == "restore" {
			o.wanted = dbs
		}
		file, err := o.one("0", o.c.Args().First())
		files.Paths[dbs[0].Side()] = file.Path
		return files, err
	}
	o.wanted = past.PairOf(dbs[0])
	for i := range o.c.NArg() {
		_, found, err := o.each(i)
		if err != nil {
			return files, err
		}
		if err := files.Add(found); err != nil {
			return files, err
		}
	}
	return files, nil
}
