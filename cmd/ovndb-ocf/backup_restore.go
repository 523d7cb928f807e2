package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/backup"
	"github.com/ovndb-ocf/ovndb-ocf/internal/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/statefile"
)

func backupRestoreCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "restore", Usage: "bring back NB and SB as they were at any second",
		Description: "It restores onto a cluster, new or old, in either mode: run it on the master, or on any node if there is\n" +
			"none or under Raft. It shows its plan, asks, and saves what it replaces.\n\n" + timeForms +
			"Example: ovndb-ocf backup restore --from s3://backups/ovn --identity key.txt",
		Flags: slices.Concat(readingFlags(), []cli.Flag{
			&cli.StringFlag{Name: "at", Usage: "restore the state at `TIME` (default: the latest)"},
			&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "write files into `DIR`, and leave the cluster alone"},
			&cli.StringFlag{Name: "node", Usage: "use only what this `NODE` has shipped"}, pairFlag(), resourceFlag(),
		}, consentFlags(), accessFlags()),
		Before: takes(0, "its place from --from"), Action: w.onBackup(restoreBackup),
	}
}

func restoreBackup(c *cli.Context, w world, b backup.Backup, _ settings) error {
	at, err := w.timeFlag(c, "at")
	if err != nil {
		return err
	}
	scratch, discard, err := scratchDir()
	if err != nil {
		return err
	}
	defer discard()
	if output := c.String("output"); c.IsSet("output") && !c.Bool("dry-run") {
		if err := os.MkdirAll(output, 0o700); err != nil {
			return usageError("--output: %v", err)
		}
		for _, db := range []ovn.DB{pastDB(c), pastDB(c).Other()} {
			if path := filepath.Join(output, db.FileName()); statefile.Exists(path) {
				return usageError("%s exists, and is never overwritten; give another --output", path)
			}
		}
		m, err := fetchMoment(c, w, b, output, scratch, at)
		if err == nil {
			w.printf("Wrote %s\n", strings.TrimSuffix(m.Paths[ovn.NB]+" and "+m.Paths[ovn.SB], " and "))
		}
		return err
	} else if c.IsSet("output") {
		_, err := fetchMoment(c, w, b, scratch, scratch, at)
		return err
	}
	h, err := w.findHost(c, node.FindOrAssume)
	if err != nil {
		return err
	}
	b.Own = h.CloudLineage(c.Context, pastDB(c))
	m, err := fetchMoment(c, w, b, scratch, scratch, at)
	if err != nil {
		return err
	}
	w.printf("\n")
	return restoreFiles(c, w, h, m.Paths, scratch, "the backup")
}

func fetchMoment(c *cli.Context, w world, b backup.Backup, into, scratch string, at moment) (backup.Moment, error) {
	done := w.progress("fetching")
	m, err := b.Fetch(c.Context, into, scratch, requestOf(c, at.instant()))
	done()
	var loss backup.LossError
	var spoiled backup.SpoiledError
	switch {
	case errors.As(err, &loss):
		return m, fmt.Errorf("nothing was changed: %w\nFor the moment before, add: --at %s\nIf the deletion was meant, add: --at now", err, loss.Whole.Local().Format(exactTime))
	case errors.As(err, &spoiled):
		return m, fmt.Errorf("nothing was changed: %w\nFor the last good moment, add: --at %s", err, spoiled.LastGood.Local().Format(exactTime))
	case err == nil:
		printMoment(w, m)
	}
	return m, err
}

func printMoment(w world, m backup.Moment) {
	w.printf("Cluster %v, as %s had it after the write at %s: %v\n", m.Cluster, m.Node, m.Time.Local().Format(exactTime), m.Counts)
	for _, fault := range m.Faults {
		w.printLabelled(red, "fault", "%v", &fault)
	}
	for _, name := range slices.Sorted(maps.Keys(m.Unencrypted)) {
		w.printLabelled(yellow, "warning", "%d of the segments from %s are not encrypted; check that its backup.conf has a recipient", m.Unencrypted[name], name)
	}
	w.printCandidates("--at", m.Candidates)
	if m.Gap != nil {
		w.printGaps([]history.Gap{*m.Gap})
	}
	if m.Paths[ovn.SB] == "" {
		w.printLabelled(yellow, "warning", "the backup has no SB of that time; northd fills it from NB")
	}
}
