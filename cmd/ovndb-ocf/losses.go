package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
)

func lossesCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "losses", Usage: "list the losses, and whether each is open, undone or meant",
		Description: "A loss is what some transactions took from instances, or the writes that a failover lost.\n" +
			"\"undo ID\" takes one back, and \"accept --loss ID\" says that it was meant.\n\nExample: ovndb-ocf losses",
		Flags:  []cli.Flag{nbFlag(), jsonFlag(), resourceFlag(), storeFlag()},
		Before: takes(0, "no operand"), Action: w.onHost(node.FindOrAssume, listLosses),
	}
}

func nbFlag() cli.Flag {
	return &cli.StringFlag{Name: "db", Usage: "the `DATABASE`, nb or ic-nb (default: nb)"}
}

func chosenNB(c *cli.Context) (ovn.DB, error) {
	if db := pastDB(c); db.Side() == ovn.NB {
		return db, nil
	}
	return 0, usageError("--db takes nb or ic-nb; northd fills SB from NB")
}

func lossID(text string) guard.LossID { return guard.LossID(strings.ToLower(strings.TrimSpace(text))) }

func listLosses(c *cli.Context, w world, h node.Host) error {
	db, err := chosenNB(c)
	if err != nil {
		return err
	}
	losses, err := h.Losses(db).List(c.Context)
	if err != nil {
		return err
	}
	for i := range losses.Taken {
		losses.Taken[i].Probes = nil
	}
	if c.Bool("json") {
		return w.printJSON(losses)
	}
	rows := [][]string{{"ID", "STATE", "TIME", "PORTS", "WHAT"}}
	for _, r := range losses.Taken {
		what := string(r.Kind) + ": " + r.Deleted()
		if !r.IsCertain {
			what = "one call at a time: " + r.Deleted()
		}
		rows = append(rows, []string{string(r.ID), string(r.State), r.Time.Local().Format(time.RFC3339), fmt.Sprint(r.Ports), what})
	}
	for _, writes := range losses.Writes {
		found := writes.Found.Local().Format(time.RFC3339)
		rows = append(rows, []string{string(writes.ID), string(stateOf(writes)), found, "-", writes.String()})
	}
	if len(rows) == 1 {
		w.printf("No loss is on record.\n")
	} else {
		w.printTable(rows)
	}
	return nil
}

func stateOf(writes guard.LostWrites) history.LossState {
	switch {
	case writes.Undone:
		return history.IsUndone
	case writes.Dismissed:
		return history.WasMeant
	}
	return history.IsOpen
}
