package main

import (
	"fmt"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/health/status"
	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/brake"
)

func brakeCommand(w world) *cli.Command {
	leaf := func(name, usage, description string, action func(*cli.Context, world, node.Host) error, flags ...cli.Flag) *cli.Command {
		return &cli.Command{
			Name: name, Usage: usage, Description: description + "Example: ovndb-ocf brake " + name,
			Flags: append(flags, resourceFlag()), Before: takes(0, "no operand"), Action: w.onHost(node.FindOrAssume, action),
		}
	}
	ports := func() cli.Flag {
		return &cli.IntFlag{
			Name: "ports", DefaultText: fmt.Sprint(brake.DefaultPorts, ", or as it was"),
			Usage: "hold once a loss reaches this `NUMBER` of bound ports",
		}
	}
	return &cli.Command{
		Name: "brake", Usage: "keep instances on the network through a loss in NB", Action: unknownCommand,
		Description: "Example: ovndb-ocf brake on",
		Subcommands: []*cli.Command{
			leaf("on", "guard every port, and against deletions one by one too",
				"Run it once, on any node. The setting is kept in SB.\n\n", switchBrake, ports()),
			leaf("default", "guard Neutron's ports, against what its API cannot do",
				"That is how a cluster begins.\n\n", switchBrake, ports()),
			leaf("off", "let every deletion through", "", switchBrake),
			leaf("status", "say whether the brake is on, and whether it holds",
				"Exits 1 if it holds, or if an operator has turned it on and nothing on this node watches.\n\n", showBrake, jsonFlag()),
			leaf("release", "end a hold, and say that its loss was meant",
				"To bring the rows back instead, use undo.\n\n", releaseBrake, consentFlags()...),
		},
	}
}

func switchBrake(c *cli.Context, w world, h node.Host) error {
	if c.IsSet("ports") && c.Int("ports") < 1 {
		return usageError("--ports takes a number from 1 on")
	}
	state, err := h.Brake().Switch(c.Context, brake.Action(c.Command.Name), c.Int("ports"))
	if err == nil {
		w.printf("The brake is %s.\n", describeSetting(state.Setting))
	}
	return err
}

func describeSetting(setting brake.Setting) string {
	if !setting.On {
		return "off"
	} else if setting.Default {
		return fmt.Sprintf("on by default, for what Neutron's API cannot do to %d of its bound ports", setting.Ports)
	}
	return fmt.Sprintf("on, for deletions that reach %d bound ports", setting.Ports)
}

func showBrake(c *cli.Context, w world, h node.Host) error {
	state, err := h.Brake().State(c.Context)
	if err != nil {
		return err
	}
	b := status.Brake{State: state, Armed: brake.IsArmed(h.Journal(ovn.NB))}
	return w.finish(c, b, !b.IsHeld() && !b.IsUnarmed(), func() {
		w.printf("The brake is %s.\n", describeSetting(b.Setting))
		switch {
		case b.IsHeld():
			w.printProblem(status.HoldProblem(*b.Hold).Problem)
		case b.IsUnarmed():
			w.printLabelled(red, string(status.Unarmed), "nothing on %s watches for a loss; see: ovndb-ocf status", h.Name)
		case b.On && !b.Armed:
			w.printf("Nothing on %s watches for a loss. Beside the shell agent or ovn-ctl, start the service ovndb-watch.\n", h.Name)
		}
	})
}

func releaseBrake(c *cli.Context, w world, h node.Host) error {
	state, err := h.Brake().State(c.Context)
	if err != nil {
		return err
	} else if state.Hold == nil {
		w.printf("The brake does not hold, so there is nothing to release.\n")
		return nil
	}
	w.printf("northd will make SB agree with NB. The loss from %s on reached at least %d bound ports.\n"+
		"Those lose their network, unless the rows are back.\n",
		state.Hold.Since.Local().Format(time.RFC3339), state.Hold.Ports)
	if agreed, err := w.consent(c, "Release it?"); !agreed {
		return err
	}
	err = h.Brake().LetThrough(c.Context, state, h.Losses(ovn.NB))
	if err == nil {
		w.printf("Released. The brake stays on.\n")
	}
	return err
}
