package main

import (
	"cmp"
	"io"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/health/support"
	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

func supportCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "support", Usage: "write one archive for a bug report",
		Description: "It holds this node's status, events, CIB, versions, logs and a summary of its files. Secrets and other\n" +
			"resources' parameters are taken out. With the databases, inspect, check, history and diff read it.\n\n" +
			"Example: ovndb-ocf support --with-databases",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "write to a new `FILE` (default: ovndb-support-TIME.tar.gz)"},
			&cli.BoolFlag{Name: "with-databases", Usage: "add NB and SB, which hold every tenant's names and addresses"},
			resourceFlag(), storeFlag(),
		},
		Before: takes(0, "its file from --output"), Action: w.onHost(node.FindOrAssume, writeSupport),
	}
}

func writeSupport(c *cli.Context, w world, h node.Host) error {
	path := cmp.Or(c.String("output"), "ovndb-support-"+time.Now().UTC().Format("20060102T150405Z")+".tar.gz")
	if statefile.Exists(path) {
		return usageError("%s exists, and is never overwritten; give another --output", path)
	}
	var missing []string
	done := w.progress("gathering")
	err := dbfile.CreateChecked(path, func(to io.Writer) (err error) {
		missing, err = support.Write(c.Context, to, h, w.system(), c.Bool("with-databases"))
		return err
	}, func(string) error { return nil })
	done()
	if err != nil {
		return err
	}
	for _, what := range missing {
		w.printLabelled(yellow, "left out", "%s", what)
	}
	w.printf("Wrote %s. It names hosts, addresses and some rows; look through it before you share it.\n", path)
	return nil
}
