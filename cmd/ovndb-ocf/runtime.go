package main

import (
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
)

// shipperMemory is for the shipper's buffers of segments. Only a limit has them go back to the system at once.
const shipperMemory = 64 << 20

// tuneRuntime goes by the first two arguments. A command shares a controller with the servers, so its memory matters
// more than a tenth of its time. One that reads rows has no fixed limit: its heap stays in proportion to what it holds.
func tuneRuntime(command string) {
	switch {
	case command == "monitor":
		// It mostly waits, and waking a second thread costs it more than that saves.
		runtime.GOMAXPROCS(1)
	case command == "backup run":
		debug.SetMemoryLimit(shipperMemory)
	case strings.HasPrefix(command, "inspect"):
		// It keeps few columns, and a compacted file leaves no garbage.
		debug.SetGCPercent(200)
	case !node.IsAction(command):
		debug.SetGCPercent(35)
	}
}
