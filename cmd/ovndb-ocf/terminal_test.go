package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/urfave/cli/v2"
	"golang.org/x/sys/unix"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/progress"
)

// openTerminal returns the two ends of a pseudo-terminal.
func openTerminal(t *testing.T) (screen, terminal *os.File) {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	require.NoError(t, err)
	t.Cleanup(func() { screen.Close() })
	require.NoError(t, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	terminal, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	t.Cleanup(func() { terminal.Close() })
	return screen, terminal
}

func TestColourOnlyOnATerminalAndNeverFromData(t *testing.T) {
	screen, terminal := openTerminal(t)

	for noColour, want := range map[string]string{"": "\x1b[1;31mwipe\x1b[0m: ?[2J\r\n", "1": "wipe: ?[2J\r\n"} {
		env := func(name string) string { return map[string]string{"NO_COLOR": noColour}[name] }
		world{stdout: terminal, env: env}.printLabelled(red, "wipe", "%s", "\x1b[2J")

		shown := make([]byte, len(want))
		_, err := io.ReadFull(screen, shown)
		require.NoError(t, err)
		assert.Equal(t, want, string(shown))
	}
	assert.NotContains(t, call("history", diary(t, 100, "wipe")).stdout, "\x1b")
}

// onTerminal runs a command that does some long work and then asks, and returns what the terminal gets.
// The work ends once the terminal has had a text, or without one, when progress would long have shown.
func onTerminal(t *testing.T, awaited string, hasStderr bool, flags ...string) string {
	screen, terminal := openTerminal(t)
	var elsewhere bytes.Buffer
	w := world{stdin: terminal, stdout: terminal, stderr: &elsewhere, display: new(progress.Display)}
	if hasStderr {
		w.stderr = terminal
	}
	var shown []byte
	await := func(text string) {
		for next := make([]byte, 1); !bytes.HasSuffix(shown, []byte(text)); shown = append(shown, next[0]) {
			_, err := screen.Read(next)
			require.NoError(t, err, "waiting for %q after %q", text, shown)
		}
	}
	defer time.AfterFunc(time.Minute, func() { terminal.Close() }).Stop()
	app := cli.App{Flags: append(consentFlags(), jsonFlag()), Action: w.withProgress(func(c *cli.Context) error {
		done := w.progress("planning\x1b")
		progress.BeginBytes(c.Context, "replaying", 4e6).Reach(1e6)
		if awaited == "" {
			time.Sleep(3 * time.Second)
		}
		await(awaited)
		done()
		_, err := screen.WriteString("y\n")
		require.NoError(t, err)
		await("y\r\n")
		agreed, err := w.consent(c, "Undo it?")
		assert.True(t, agreed)
		return err
	})}
	require.NoError(t, app.Run(append([]string{"ovndb-ocf"}, flags...)))
	w.printf("end\n")
	await("end\r\n")
	return string(shown) + elsewhere.String()
}

func TestProgressShowsOnATerminalAndIsGoneBeforeTheQuestion(t *testing.T) {
	t.Parallel()
	shown := onTerminal(t, "25% of 4.0 MB", true)

	assert.Regexp(t, `planning\?\.\.\. \d+ s: replaying, 25% of 4.0 MB\r {42,}\ry\r\nUndo it\?[^\r]*end\r\n$`, shown)
}

func TestNoProgressWithJSON(t *testing.T) {
	t.Parallel()
	assert.NotContains(t, onTerminal(t, "", true, "--json"), "planning")
}

func TestNoProgressWhereStderrIsNoTerminal(t *testing.T) {
	t.Parallel()
	assert.NotContains(t, onTerminal(t, "", false), "planning")
}
