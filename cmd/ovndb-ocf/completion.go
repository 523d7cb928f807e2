package main

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"
)

const bashCompletion = `_ovndb_ocf() {
    local words path=${COMP_WORDS[*]:1:COMP_CWORD-1} current=${COMP_WORDS[COMP_CWORD]}
    case "$path " in
%s    esac
    # With no match, the shell completes file names.
    [[ $words == -* && $current != -* ]] || COMPREPLY=($(compgen -W "$words" -- "$current"))
}
complete -o default -F _ovndb_ocf ovndb-ocf
`

func completionCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "completion", ArgsUsage: "bash|zsh|fish",
		Usage:       "print a shell's completion script",
		Description: "The packages install those for bash and fish.\n\nExample: source <(ovndb-ocf completion bash)",
		Action: func(c *cli.Context) (err error) {
			var script string
			switch shell := strings.ToLower(strings.TrimSpace(c.Args().First())); {
			case c.NArg() == 1 && shell == "bash":
				script = bashScript(newApp(w))
			case c.NArg() == 1 && shell == "zsh":
				script = "autoload -U +X bashcompinit && bashcompinit\n" + bashScript(newApp(w))
			case c.NArg() == 1 && shell == "fish":
				script, err = newApp(w).ToFishCompletion()
			default:
				return usageError("completion takes bash, zsh or fish")
			}
			fmt.Fprint(w.stdout, script)
			return err
		},
	}
}

func bashScript(app *cli.App) string {
	var cases []string
	for _, e := range append([]entry{{"", &cli.Command{Subcommands: app.Commands}}}, entriesOf("", app.Commands)...) {
		pattern, words := fmt.Sprintf("%q", e.name+" "), []string(nil)
		for _, sub := range e.Subcommands {
			if !sub.Hidden {
				words = append(words, sub.Name)
			}
		}
		if len(words) == 0 {
			pattern, words = pattern+"*", []string{"--help"}
		}
		for _, flag := range e.Flags {
			words = append(words, "--"+flag.Names()[0])
		}
		cases = append(cases, fmt.Sprintf("    %s) words=%q ;;\n", pattern, strings.Join(words, " ")))
	}
	return fmt.Sprintf(bashCompletion, strings.Join(cases, ""))
}
