package main

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/status"
	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

func statusCommand(w world) *cli.Command {
	return &cli.Command{
		Name:  "status",
		Usage: "say what every node holds, what is wrong, and what to type",
		Description: "Run it on any controller, or in the bundle. It also works under the shell agent, and when\n" +
			"Pacemaker is down. Exits 0 if all is well, 1 for a warning, 2 if OVN does not work\n" +
			"or has lost data, and 3 if it cannot tell.\n\n" +
			"Example: ovndb-ocf status --watch",
		Flags: []cli.Flag{
			jsonFlag(), &cli.BoolFlag{Name: "watch", Aliases: []string{"w"}, Usage: "show it again whenever it changes"},
			durationFlag("interval", 3*time.Second, "the time between looks, with --watch"), resourceFlag(),
		},
		Action: w.do(showStatus),
	}
}

func gatherStatus(c *cli.Context, w world, depth node.Depth) (status.Status, error) {
	h, err := w.findHost(c, node.FindOrAssume)
	if err != nil {
		return status.Status{}, err
	}
	return h.Observer().Status(c.Context, depth)
}

func showStatus(c *cli.Context, w world) error {
	if c.Args().Present() || c.Duration("interval") <= 0 {
		return usageError("status takes no operand, and a positive --interval; see: ovndb-ocf status --help")
	}
	depth := node.IfSmall
	if c.Bool("watch") {
		depth = node.ByCounts
	}
	for shown := []byte(nil); ; {
		now, err := gatherStatus(c, w, depth)
		if c.Err() != nil && c.Bool("watch") {
			return nil // an interrupt is how --watch ends
		} else if err != nil {
			return cli.Exit(err.Error(), int(status.Unknown))
		}
		var plain bytes.Buffer
		if err := (world{stdout: &plain, env: w.env}).printStatus(c, now); err != nil {
			return err
		}
		if !bytes.Equal(plain.Bytes(), shown) {
			if c.Bool("watch") && !c.Bool("json") {
				if isTerminal(w.stdout) {
					fmt.Fprint(w.stdout, "\x1b[H\x1b[2J")
				}
				w.printf("As of %s:\n", time.Now().Format(time.RFC3339))
			}
			if err := w.printStatus(c, now); err != nil {
				return err
			}
		}
		shown = plain.Bytes()
		if !c.Bool("watch") {
			return cli.Exit("", int(now.Level))
		}
		_ = process.Sleep(c.Context, c.Duration("interval")) // the next round sees an interrupt
	}
}

func (w world) printStatus(c *cli.Context, s status.Status) error {
	if c.Bool("json") {
		return w.printJSON(s)
	}
	if s.Brake.IsHeld() {
		w.printLabelled(red, "THE BRAKE HOLDS NORTHD", "see the last lines.")
		w.printf("\n")
	}
	for _, db := range s.Raft {
		w.printPeers(db)
		w.printf("\n")
	}
	if s.Raft == nil {
		w.printNodes(s.Nodes)
	}
	if counts, known := s.Counts(); known {
		w.printf("NB:       %s\n", guard.List(counts.NB()))
	}
	if witness := s.Witness; witness != nil && s.Raft != nil {
		w.printf("Witness:  clusters %v and %v\n", witness.Clusters.NB, witness.Clusters.SB)
	} else if witness != nil {
		w.printf("Witness:  term %d on %s, floor %v, seal %v, %d ports at its last update\n",
			witness.Term, witness.Master, witness.Floor, witness.Seal, witness.Counts.Ports)
	} else if s.Resource != "" {
		w.printf("Witness:  none\n")
	}
	w.printProtection(s)
	for _, advice := range s.Tuning {
		w.printf("Tuning:   %s\n", advice)
	}
	if s.Snapshot != nil {
		w.printf("Snapshot: %s on %s, with %d ports\n\n", s.Snapshot.ID, s.Node, s.Snapshot.Counts.Ports)
	} else {
		w.printf("Snapshot: none on %s\n\n", s.Node)
	}
	if len(s.Problems) == 0 {
		w.printLabelled(green, "healthy", "%s.", s.Summary)
		return nil
	}
	// The gravest comes last, where the eye is.
	for _, lesser := range s.Problems[1:] {
		w.printLabelled(yellow, "also", "%s.", lesser.Message)
	}
	w.printProblem(s.Problems[0].Problem)
	return nil
}

func (w world) printNodes(nodes []status.Row) {
	rows := [][]string{{"NODE", "ROLE", "STAMP", "SWITCHES", "PORTS", "BINDINGS", "SCHEMAS", "REPLICATION", "VERDICT"}}
	footnote := ""
	for _, node := range nodes {
		replication, verdict := cmp.Or(node.Replication, "-"), cmp.Or(string(node.Verdict), "-")
		row := []string{string(node.Node), node.Role, "-", "-", "-", "-", "-", replication, verdict}
		if c := node.Copy; c != nil {
			mark := ""
			if node.Reported {
				mark, footnote = "*", "* the master's if it is in sync, and otherwise as last reported\n"
			}
			copy(row[2:], []string{
				c.Stamp.String(),
				fmt.Sprint(c.Counts.Switches, mark), fmt.Sprint(c.Counts.Ports, mark), fmt.Sprint(c.Counts.Bindings, mark),
				cmp.Or(c.Schemas.NB, "-") + "/" + cmp.Or(c.Schemas.SB, "-"),
			})
		}
		var notes []string
		for _, reason := range node.Reasons {
			notes = append(notes, string(reason.Code))
		}
		if node.Agent == status.ShellAgent {
			notes = append(notes, "shell agent")
		}
		if len(notes) > 0 {
			row[8] += " (" + strings.Join(notes, ", ") + ")"
		}
		rows = append(rows, row)
	}
	w.printTable(rows)
	w.printf("%s\n", footnote)
}

func (w world) printProtection(s status.Status) {
	if j := s.Journal; j != nil {
		remark := ""
		if !j.Recording || j.Paused {
			remark = ", and not being recorded"
		}
		w.printf("Journal:  from %s on%s\n", j.Since.Local().Format(time.RFC3339), remark)
	}
	for _, p := range s.Backups {
		verified := "never verified"
		if !p.Verified.IsZero() {
			verified = "verified at " + p.Verified.Local().Format(time.RFC3339)
		}
		w.printf("Backup:   %s, at most %v behind, %s\n", p.Place, p.Behind(time.Now()).Round(time.Second), verified)
	}
	if s.Brake != nil {
		w.printf("Brake:    %s\n", describeSetting(s.Brake.Setting))
	}
}
