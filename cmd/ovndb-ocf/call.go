package main

import (
	"bufio"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft/ovnctl"
)

// takes checks the number of a command's operands, and its --db.
func takes(count int, what string) cli.BeforeFunc {
	return func(c *cli.Context) error {
		name := strings.TrimPrefix(c.Command.HelpName, "ovndb-ocf ")
		if c.NArg() != count && count == 0 && what != "no operand" {
			return usageError("%s takes %s, not %q", name, what, c.Args().First())
		} else if c.NArg() != count {
			return usageError("%s takes %s; see: ovndb-ocf %[1]s --help", name, what)
		}
		_, err := chosenDBs(c)
		return err
	}
}

// takesUpTo is takes for a command whose operands may be left out.
func takesUpTo(count int, what string) cli.BeforeFunc {
	return func(c *cli.Context) error { return takes(min(c.NArg(), count), what)(c) }
}

func (w world) system() node.System {
	return node.System{Env: w.env, Run: w.run, Stdout: w.stdout, Stderr: w.stderr, Version: version}
}

func (w world) do(command func(*cli.Context, world) error) cli.ActionFunc {
	return func(c *cli.Context) error { return command(c, w) }
}

// finder is node.Find or node.FindOrAssume.
type finder func(context.Context, node.System, string) (node.Host, error)

func (w world) findHost(c *cli.Context, find finder) (node.Host, error) {
	h, err := find(c.Context, w.system(), c.String("resource"))
	db, _ := ovn.Named(c.String("db")) // the command refuses another
	h.StoreDir, h.Interconnect = c.String("dir"), db.IsInterconnect()
	return h, err
}

// onHost is do for a command about this node.
func (w world) onHost(find finder, command func(*cli.Context, world, node.Host) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		h, err := w.findHost(c, find)
		if err != nil {
			return err
		}
		return command(c, w, h)
	}
}

// finish prints a result as JSON or as text, and exits 1 unless it is ok.
func (w world) finish(c *cli.Context, result any, ok bool, printText func()) (err error) {
	if c.Bool("json") {
		err = w.printJSON(result)
	} else {
		printText()
	}
	if err == nil && !ok {
		return cli.Exit("", exitFailure)
	}
	return err
}

// consentFlags are those of every command that can lose data.
func consentFlags() []cli.Flag {
	return []cli.Flag{
		&cli.BoolFlag{Name: "yes", Aliases: []string{"y"}, Usage: "do not ask"},
		&cli.BoolFlag{Name: "dry-run", Usage: "show the plan and change nothing"},
	}
}

// consent returns true if the command may go ahead, false after a dry run, and
// an error if the operator said no.
func (w world) consent(c *cli.Context, question string) (bool, error) {
	if c.Bool("dry-run") {
		w.printf("Dry run: nothing was changed.\n")
		return false, nil
	}
	if c.Bool("yes") {
		return true, nil
	}
	w.printf("%s [y/N] ", question)
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(w.stdin).ReadString('\n') // no answer is no
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return true, nil
		}
	case <-c.Done():
	}
	return false, errors.New("nothing was changed; answer yes, or pass --yes")
}

func jsonFlag() cli.Flag { return &cli.BoolFlag{Name: "json", Usage: "print JSON"} }

func dbFlag() cli.Flag {
	return &cli.StringFlag{Name: "db", Usage: "read this `DATABASE`, nb or sb, where there are both"}
}

func resourceFlag() cli.Flag {
	return &cli.StringFlag{Name: "resource", Usage: "the resource's `NAME`, if the cluster has more than one"}
}

func storeFlag() cli.Flag {
	return &cli.StringFlag{Name: "dir", Usage: "use the snapshots in `DIR`, not the resource's"}
}

// flagsFirst lets flags follow operands, as in "inspect FILE --json".
func flagsFirst(app *cli.App, args []string) []string {
	var command *cli.Command
	at := 1
	for choices := app.Commands; at < len(args); at++ {
		i := slices.IndexFunc(choices, func(c *cli.Command) bool { return c.HasName(args[at]) })
		if i < 0 {
			break
		}
		command, choices = choices[i], choices[i].Subcommands
	}
	if command == nil || len(command.Subcommands) > 0 || args[len(args)-1] == "--generate-bash-completion" {
		return args
	}
	flags, operands := slices.Clone(args[:at]), []string{"--"}
	for i := at; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--" && command.Name == "run":
			// There it parts ovn-ctl's options from ovsdb-server's.
			return slices.Concat(flags, operands, args[i:])
		case arg == "--":
			return slices.Concat(flags, operands, args[i+1:])
		case len(arg) < 2 || arg[0] != '-' || command.Name == "run" && ovnctl.IsOption(arg):
			operands = append(operands, arg)
		case takesValue(command, strings.TrimLeft(arg, "-")):
			i++
			if i == len(args) {
				return append(flags, arg)
			}
			flags = append(flags, arg, args[i])
		default:
			flags = append(flags, arg)
		}
	}
	return append(flags, operands...)
}

func takesValue(command *cli.Command, name string) bool {
	return slices.ContainsFunc(command.Flags, func(flag cli.Flag) bool {
		valued, ok := flag.(cli.DocGenerationFlag)
		return ok && valued.TakesValue() && slices.Contains(flag.Names(), name)
	})
}

func parseDB(text string) (ovn.DB, error) {
	db, known := ovn.Named(text)
	if !known {
		return 0, usageError("--db is %q; want nb or sb, or ic-nb or ic-sb", text)
	}
	return db, nil
}

// chosenDBs returns the database of --db, or none.
func chosenDBs(c *cli.Context) ([]ovn.DB, error) {
	if !c.IsSet("db") {
		return nil, nil
	}
	db, err := parseDB(c.String("db"))
	return []ovn.DB{db}, err
}
