package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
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
	fmt.Fprintf(w.stdout, "%s: %s\n", label, printable(oneLine(fmt.Sprintf(format, args...))))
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

// progress shows on a terminal that long work goes on, until done is called.
func (w world) progress(what string) (done func()) {
	if !isTerminal(w.stderr) {
		return func() {}
	}
	stop, stopped, began := make(chan struct{}), make(chan struct{}), time.Now()
	go func() {
		defer close(stopped)
		for shown := ""; ; {
			select {
			case <-stop:
				if shown != "" {
					fmt.Fprintf(w.stderr, "\r%*s\r", len(shown), "")
				}
				return
			case <-time.After(time.Second):
				shown = fmt.Sprintf("%s... %.0f s", printable(what), time.Since(began).Seconds())
				fmt.Fprint(w.stderr, "\r", shown)
			}
		}
	}()
	return func() {
		close(stop)
		<-stopped
	}
}

func (w world) warnf(format string, args ...any) {
	fmt.Fprintln(w.stderr, "ovndb-ocf: warning:", printable(fmt.Sprintf(format, args...)))
}

func (w world) printf(format string, args ...any) {
	fmt.Fprint(w.stdout, printable(fmt.Sprintf(format, args...)))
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
