package main

import (
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
)

// tuneRuntime goes by the first two arguments. A command shares a controller with the servers, so its memory matters more than a tenth of its time.
func tuneRuntime(command string) {
	switch {
	case command == "monitor":
		// It mostly waits, and waking a second thread costs it more than that saves.
		runtime.GOMAXPROCS(1)
	case command == "backup run":
		// Only a limit has the buffers of segments go back to the system at once.
		debug.SetMemoryLimit(64 << 20)
	case command == "backup restore" || strings.HasPrefix(command, "restore"):
		debug.SetMemoryLimit(360 << 20)
	case strings.HasPrefix(command, "undo"):
		// It saves a snapshot while it holds the plan, and at 220,000 ports even a third more than both is too much.
		debug.SetMemoryLimit(360 << 20)
		debug.SetGCPercent(35)
	case strings.HasPrefix(command, "inspect"):
		// It keeps few columns, and a compacted file leaves no garbage.
		debug.SetGCPercent(200)
	case !node.IsAction(command):
		debug.SetGCPercent(35)
	}
}
