package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
)

func openHistory(c *cli.Context, w world) (*ovn.History, error) {
	if c.NArg() != 1 {
		return nil, usageError("%s takes one FILE; see: ovndb-ocf %[1]s --help", c.Command.Name)
	}
	done := w.progress("reading " + c.Args().First())
	h, err := ovn.OpenHistory(c.Context, c.Args().First())
	if done(); err != nil {
		return nil, usageError("%v", err)
	}
	if h.Database == nil {
		h.Close()
		return nil, fmt.Errorf("%s holds no database: %w", c.Args().First(), h.Damage)
	}
	return h, nil
}
