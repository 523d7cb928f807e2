package node

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

// remoteProgram is this program with the heavy libraries, which would add half to the start of each monitor.
const remoteProgram = "ovndb-ocf-remote"

// FindRemote returns its path. An error begins with whatNeeds, such as "S3 and SFTP need".
func FindRemote(whatNeeds string) (string, error) {
	self, _ := os.Executable() // without it, PATH is searched
	program, found := process.Find(remoteProgram, filepath.Dir(self))
	if !found {
		return "", fmt.Errorf("%s the program %s, which comes with the packages; put it beside %s", whatNeeds, remoteProgram, self)
	}
	return program, nil
}

// exitGrace is how long a child has to end after SIGTERM.
const exitGrace = 2 * time.Second

// childProcess runs one of this program's commands, until the context or this process ends.
func childProcess(ctx context.Context, program string, args ...string) *exec.Cmd {
	child := exec.CommandContext(ctx, program, args...)
	child.Args[0], child.WaitDelay = "ovndb-ocf", exitGrace
	child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	child.Cancel = func() error { return child.Process.Signal(syscall.SIGTERM) }
	return child
}
