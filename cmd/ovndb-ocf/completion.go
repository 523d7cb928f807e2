package main

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"
)

// bashCompletion asks the program. After "--" that would run the command instead.
const bashCompletion = `_ovndb_ocf() {
    local current=${COMP_WORDS[COMP_CWORD]} words=("${COMP_WORDS[@]:0:COMP_CWORD}")
    [[ " ${words[*]} " != *" -- "* ]] || return
    [[ $current != -* ]] || words+=(-)
    # With no match, the shell completes file names.
    COMPREPLY=($(compgen -W "$("${words[@]}" --generate-bash-completion 2>/dev/null)" -- "$current"))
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
				script = bashCompletion
			case c.NArg() == 1 && shell == "zsh":
				script = "autoload -U +X bashcompinit && bashcompinit\n" + bashCompletion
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
