package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ocf"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/brake"
	"github.com/ovndb-ocf/ovndb-ocf/internal/update"
)

// isAction tells a call of the resource agent from an operator's command.
func isAction(args []string, w world) bool {
	byName := filepath.Base(args[0]) == "ovndb-servers"
	asAgent := w.env.IsPresent() || byName
	if len(args) < 2 {
		return asAgent
	}
	switch name := args[1]; {
	case name == "status":
		// It is both, and an operator's shell may have OCF_ROOT.
		return len(args) == 2 && (w.env.NamesResource() || byName && w.env.IsPresent())
	case node.IsAction(name):
		return true
	case newApp(w).Command(name) != nil || strings.HasPrefix(name, "-"):
		return false
	}
	return asAgent
}

func runAction(args []string, w world) ocf.Code {
	if len(args) != 2 {
		fmt.Fprint(w.stderr, node.ActionUsage)
		return ocf.ErrArgs
	}
	code, err := node.RunAction(w.system(), args[1], args[0])
	if err == nil {
		return code
	}
	if code == ocf.Success {
		code = ocf.CodeOf(err)
	}
	if w.env.IsPresent() {
		ocf.NewLog(w.env, w.stderr).Errorf("%s: %v", args[1], err)
	}
	fmt.Fprint(w.stderr, w.env.ExitReason(err))
	return code
}

// The program starts these commands itself.

func sentryCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "sentry", Hidden: true, ArgsUsage: "AGENT",
		Action: func(c *cli.Context) error {
			if !w.env.IsPresent() || c.NArg() != 1 {
				return usageError("the sentry is for the resource agent to start")
			}
			return node.NewReplica(w.system()).RunSentry(c.Context, c.Args().First())
		},
	}
}

func memberCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "member", Hidden: true, ArgsUsage: "nb|sb",
		Action: func(c *cli.Context) error {
			db, err := parseDB(c.Args().First())
			r := node.NewReplica(w.system())
			if err != nil || r.Config.Raft == nil {
				return usageError("a member is for the resource agent to start")
			}
			return r.RunMember(c.Context, db, w.system())
		},
	}
}

func watcherCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "watcher", Hidden: true, ArgsUsage: "DATABASE", Flags: journalFlags(),
		Action: func(c *cli.Context) error {
			r := node.NewReplica(w.system())
			db, badDB := parseDB(c.Args().First())
			badRetention := setRetention(c, &r.Config.Journal)
			if err := cmp.Or(badDB, badRetention); err != nil {
				return err
			}
			r.RunWatcher(c.Context, db, w.stderr)
			return nil
		},
	}
}

func holdCommand() *cli.Command {
	return &cli.Command{
		Name: "hold", Hidden: true, ArgsUsage: "SOCKET",
		Action: func(c *cli.Context) error {
			brake.Keep(c.Context, os.Stdin, c.Args().First())
			return nil
		},
	}
}

// probeCommand is the half of preflight that runs inside the image.
func probeCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "probe", Hidden: true, ArgsUsage: "OVN_CTL",
		Action: func(c *cli.Context) error {
			if c.NArg() != 1 || !update.IsProbeContainer() {
				return usageError("the probe is for preflight to run")
			}
			return w.printJSON(update.Probe(c.Context, ovn.FindLayout(c.Args().First(), w.env)))
		},
	}
}
