package main

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
)

func jsonFlag() cli.Flag { return &cli.BoolFlag{Name: "json", Usage: "print JSON"} }

func dbFlag() cli.Flag {
	return &cli.StringFlag{Name: "db", Usage: "read only this `DATABASE`, nb or sb, where FILE holds both"}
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
		case arg == "--":
			return slices.Concat(flags, operands, args[i+1:])
		case len(arg) < 2 || arg[0] != '-' || command.Name == "run" && raft.IsCtlOption(arg):
			operands = append(operands, arg)
		case takesValue(command, strings.TrimLeft(arg, "-")):
			if i++; i == len(args) {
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
	for _, db := range ovn.Both {
		if name := strings.TrimSpace(text); strings.EqualFold(name, db.Short()) || strings.EqualFold(name, db.Name()) {
			return db, nil
		}
	}
	return 0, usageError("--db is %q; want nb or sb", text)
}

// chosenDBs returns the database of --db, or none.
func chosenDBs(c *cli.Context) ([]ovn.DB, error) {
	if !c.IsSet("db") {
		return nil, nil
	}
	db, err := parseDB(c.String("db"))
	return []ovn.DB{db}, err
}
