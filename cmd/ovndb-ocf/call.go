package main

import (
	"bufio"
	"context"
	"errors"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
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
	h.StoreDir = c.String("dir")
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
