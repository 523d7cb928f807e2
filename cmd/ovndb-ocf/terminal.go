package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
)

// printable keeps values from files and from the CIB from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && !unicode.IsPrint(r) {
			return '?'
		}
		return r
	}, text)
}

// oneLine keeps a value from passing for further lines of output.
func oneLine(text string) string { return strings.ReplaceAll(text, "\n", "?") }

// The colours.
const (
	red    = "31"
	green  = "32"
	yellow = "33"
)

func isTerminal(stream io.Writer) bool {
	file, isFile := stream.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

// printLabelled prints a line that begins with a word, in colour on a terminal.
func (w world) printLabelled(colour, label, format string, args ...any) {
	label = printable(label)
	if isTerminal(w.stdout) && w.env("NO_COLOR") == "" && w.env("TERM") != "dumb" {
		label = "\x1b[1;" + colour + "m" + label + "\x1b[0m"
	}
	text := printable(oneLine(fmt.Sprintf(format, args...)))
	w.display.Aside(func() { fmt.Fprintf(w.stdout, "%s: %s\n", label, text) })
}

func (w world) printProblem(problem guard.Problem) {
	w.printLabelled(red, string(problem.Code), "%s.", problem.Message)
	if problem.Where != "" {
		w.printf("On %s:\n", problem.Where)
	}
	if problem.Command != "" {
		w.printf("    %s\n", oneLine(problem.Command))
	}
}

func (w world) printTable(rows [][]string) {
	table := tabwriter.NewWriter(w.stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = printable(oneLine(cell))
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	table.Flush()
}

// withProgress lets an action show its progress, if stderr is a terminal and the output is for a person.
func (w world) withProgress(action cli.ActionFunc) cli.ActionFunc {
	return func(c *cli.Context) error {
		if isTerminal(w.stderr) && !c.Bool("json") {
			c.Context = w.display.Attach(c.Context, w.stderr, w.columns)
		}
		return action(c)
	}
}

// columns is the width of stderr's terminal. A serial console has none.
func (w world) columns() int {
	width, _, _ := term.GetSize(int(w.stderr.(*os.File).Fd())) // it is 0 after an error
	return cmp.Or(width, 80)
}

// progress shows that long work goes on, until done is called. No question may be asked meanwhile.
func (w world) progress(what string) (done func()) {
	return w.display.Task(printable(oneLine(what))).End
}

func (w world) warnf(format string, args ...any) {
	w.display.Aside(func() { fmt.Fprintln(w.stderr, "ovndb-ocf: warning:", printable(fmt.Sprintf(format, args...))) })
}

func (w world) printf(format string, args ...any) {
	w.display.Aside(func() { fmt.Fprint(w.stdout, printable(fmt.Sprintf(format, args...))) })
}

func (w world) say(format string, args ...any) { w.printf(format+"\n", args...) }

func (w world) printLines(lines []string) {
	for _, line := range lines {
		w.printf("%s\n", oneLine(line))
	}
}

func (w world) printJSON(value any) error {
	text, err := json.Marshal(value, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
	if err == nil {
		_, err = fmt.Fprintf(w.stdout, "%s\n", text)
	}
	return err
}
