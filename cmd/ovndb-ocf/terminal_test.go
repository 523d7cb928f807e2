package main

import (
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestColourOnlyOnATerminalAndNeverFromData(t *testing.T) {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	require.NoError(t, err)
	defer screen.Close()
	require.NoError(t, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	defer terminal.Close()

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
