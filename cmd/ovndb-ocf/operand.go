package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/health/status"
	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/operand"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/pattern"
)

// How many of an operand's unreadable files, and of its candidates, are listed.
const (
	shownSkips      = 5
	shownCandidates = 40
)

// fileForms ends the description of a command that reads operands.
const fileForms = "A FILE may be compressed, or be a snapshot (its ID, \"latest\" or its path), a directory, a tar\n" +
	"archive, ARCHIVE/MEMBER, a pipe, or - for standard input.\n\n"

// shellsPipe is the name of a <(command), which the next command will not have.
var shellsPipe = pattern.Lazy(`^/(dev|proc/self)/fd/[0-9]+/`)

// operands opens what a command's line names.
type operands struct {
	c      *cli.Context
	w      world
	opener operand.Opener
	// wanted has the database of --db, if that is given.
	wanted []ovn.DB
}

// newOperands is followed by close, which frees what was unpacked.
func newOperands(c *cli.Context, w world) *operands {
	wanted, _ := chosenDBs(c) // takes has checked it
	return &operands{c, w, operand.Opener{Stdin: w.stdin, Interconnect: slices.ContainsFunc(wanted, ovn.DB.IsInterconnect)}, wanted}
}

// each opens the operand at a position, and returns its databases.
func (o *operands) each(position int) (found *operand.Operand, files []operand.Database, err error) {
	found, err = o.open(o.c.Args().Get(position))
	if err == nil {
		files, err = found.Each(o.wanted...)
	}
	return found, files, o.refuse(map[string]error{fmt.Sprint(position): err})
}

func (o *operands) close() { o.opener.Close() }

// open also takes a snapshot's ID, or "latest", unless a file has that name.
func (o *operands) open(name string) (*operand.Operand, error) {
	if snapshot.IsName(name) {
		h, err := o.w.findHost(o.c, node.FindOrAssume)
		if err != nil {
			return nil, err
		}
		found, err := h.Stores().Find(name, o.wanted...)
		if err != nil {
			return nil, err
		}
		name = found.Dir
	}
	done := o.w.progress("opening " + name)
	found, err := o.opener.Open(o.c.Context, name)
	done()
	if err != nil {
		return nil, err
	}
	for _, fault := range found.Skipped[:min(len(found.Skipped), shownSkips)] {
		o.w.warnf("skipped: %v", oneLine(fault.Error()))
	}
	if more := len(found.Skipped) - shownSkips; more > 0 {
		o.w.warnf("skipped %d more files that cannot be read", more)
	}
	found.Skipped = nil // an operand may be named twice
	return found, nil
}

// one opens an operand that must come to a single database. See refuse for its key.
func (o *operands) one(key, name string) (file operand.Database, err error) {
	found, err := o.open(name)
	if err == nil {
		file, err = found.One(o.wanted...)
	}
	return file, o.refuse(map[string]error{key: err})
}

// refuse turns the error of each operand, by its flag's name or its position
// from "0", into the command's. Where the operator must choose, it lists the
// candidates and gives the command again with the first of each.
func (o *operands) refuse(faults map[string]error) error {
	var text strings.Builder
	chosen, piped := map[string]string{}, false
	for _, key := range slices.Sorted(maps.Keys(faults)) {
		var choice *operand.Ambiguity
		if faults[key] == nil {
			continue
		} else if !errors.As(faults[key], &choice) {
			return usageError("%v", faults[key])
		}
		for i, d := range choice.Candidates {
			choice.Candidates[i].Name = shellsPipe().ReplaceAllString(d.Name, operand.Stdin+"/")
		}
		fmt.Fprintf(&text, "%v:\n", choice)
		for _, d := range choice.Candidates[:min(len(choice.Candidates), shownCandidates)] {
			fmt.Fprintf(&text, "  %s  %s  %s\n", d.Schema, d.Modified.Local().Format(time.DateTime), oneLine(status.Word(d.Name)))
		}
		if more := len(choice.Candidates) - shownCandidates; more > 0 {
			fmt.Fprintf(&text, "  and %d more\n", more)
		}
		first := slices.MinFunc(choice.Candidates, func(a, b operand.Database) int { return strings.Compare(a.Schema, b.Schema) })
		chosen[key], piped = first.Name, piped || choice.Piped
	}
	if len(chosen) == 0 {
		return nil
	}
	text.WriteString("Name the one that you mean")
	if piped {
		text.WriteString(", and send the data to it again, on standard input or through its named pipe")
	}
	return usageError("%s. For example:\n    %s", text.String(), oneLine(commandWith(o.c, chosen)))
}

// commandWith gives the command that is running, with some flags' values and operands replaced.
func commandWith(c *cli.Context, replaced map[string]string) string {
	words := []string{c.Command.HelpName}
	for i, given := range c.Args().Slice() {
		words = append(words, status.Word(cmp.Or(replaced[fmt.Sprint(i)], given)))
	}
	for _, flag := range c.Command.Flags {
		_, isList := flag.(*cli.StringSliceFlag)
		switch name := flag.Names()[0]; {
		case !c.IsSet(name):
		case isList:
			for _, value := range c.StringSlice(name) {
				words = append(words, "--"+name, status.Word(value))
			}
		case takesValue(c.Command, name):
			words = append(words, "--"+name, status.Word(cmp.Or(replaced[name], c.String(name))))
		case c.Bool(name):
			words = append(words, "--"+name)
		}
	}
	return strings.Join(words, " ")
}
