// Command ovndb-ocf is the Pacemaker resource agent ocf:ovn:ovndb-servers, and
// the operator's tools that go with it.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"slices"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ocf"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/progress"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/resources"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/usage"
	"github.com/ovndb-ocf/ovndb-ocf/internal/update/install"
)

// version is set by the Makefile.
var version = "devel"

// The exit codes of the operator's commands.
const (
	exitFailure = 1
	exitUsage   = 2
)

// world is what a command may touch outside its arguments.
type world struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	env            ocf.Env
	run            process.Runner
	display        *progress.Display
	// backup takes the place of the node's journal, if it is set.
	backup *backup.Backup
}

func main() {
	resources.OwnProcess()
	os.Exit(run(os.Args, world{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, env: os.Getenv, run: process.Run}))
}

func run(args []string, w world) int { return runUntil(context.Background(), args, w) }

// runUntil takes the end of a context for an interrupt.
func runUntil(ctx context.Context, args []string, w world) (code int) {
	// Go exits with 2 on a panic, which Pacemaker takes for a reason to ban the node.
	defer func() {
		if cause := recover(); cause != nil {
			fmt.Fprintf(w.stderr, "%s\n%s", debug.Stack(), w.env.ExitReason(fmt.Errorf("internal error: %v", cause)))
			code = exitFailure
		}
	}()
	if filepath.Base(args[0]) == install.ImageAgent {
		return int(node.RunImageAction(w.system(), args[len(args)-1]))
	}
	if isAction(args, w) {
		return int(runAction(args, w))
	}
	// Unlike an action, a command is not part of an outage, so its memory matters more than its time.
	resources.SpareMemory()
	app := newApp(w)
	ctx, cancel := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer cancel()
	err := app.RunContext(ctx, flagsFirst(app, args))
	var exit cli.ExitCoder
	if err == nil {
		return 0
	} else if err.Error() != "" {
		fmt.Fprintln(w.stderr, "ovndb-ocf:", printable(err.Error()))
	}
	if errors.As(err, new(usage.Error)) {
		return exitUsage
	}
	if errors.As(err, &exit) {
		return exit.ExitCode()
	}
	return exitFailure
}

func newApp(w world) *cli.App {
	w.display = new(progress.Display)
	app := &cli.App{
		Name: "ovndb-ocf", Version: version,
		Usage: "keep OVN's databases safe, under Pacemaker or Raft",
		Description: "Installed as ocf:ovn:ovndb-servers, this program is also the resource agent.\n" +
			`"ovndb-ocf usage" lists the actions that Pacemaker runs.` + "\n\nExample: ovndb-ocf status",
		Commands: []*cli.Command{
			statusCommand(w), eventsCommand(w), acceptCommand(w), metricsCommand(w), lossesCommand(w), w.orFromBackup(undoCommand),
			w.orFromBackup(restoreCommand), brakeCommand(w), watchCommand(w), backupCommand(w), neutronCommand(w), supportCommand(w),
			inspectCommand(w), checkCommand(w), w.orFromBackup(historyCommand), w.orFromBackup(recoverCommand),
			w.orFromBackup(diffCommand), snapshotCommand(w),
			preflightCommand(w), updateImageCommand(w), buildImageCommand(w), raftCommand(w),
			installCommand(w), adoptCommand(w), uninstallCommand(w), completionCommand(w),
			sentryCommand(w), memberCommand(w), watcherCommand(w), neutronWatcherCommand(w), holdCommand(),
			probeCommand(w), referenceCommand(w),
		},
		EnableBashCompletion: true,
		Reader:               w.stdin, Writer: w.stdout, ErrWriter: w.stderr,
		ExitErrHandler: func(*cli.Context, error) {},
		OnUsageError:   onUsageError,
		Action:         unknownCommand,
	}
	for commands := slices.Clone(app.Commands); len(commands) > 0; commands = append(commands[1:], commands[0].Subcommands...) {
		commands[0].OnUsageError, commands[0].HideHelpCommand = onUsageError, true
		commands[0].Action = w.withProgress(commands[0].Action)
	}
	return app
}

func usageError(format string, args ...any) error {
	return cli.Exit(fmt.Sprintf(format, args...), exitUsage)
}

func onUsageError(c *cli.Context, err error, _ bool) error {
	return usageError("%v; see: %s --help", err, c.Command.HelpName)
}

func unknownCommand(c *cli.Context) error {
	if !c.Args().Present() {
		return usageError("a command is missing; see: %s --help", c.Command.HelpName)
	}
	return usageError("there is no command %q; see: %s --help", c.Args().First(), c.Command.HelpName)
}
