package main

import (
	"bufio"
	"errors"
	"strings"

	"github.com/urfave/cli/v2"
)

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
