package main

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

// remoteProgram is this program with the heavy libraries, which would add half to the start of each monitor.
const remoteProgram = "ovndb-ocf-remote"

// isRemote is set in that program alone.
var isRemote bool

// handOver replaces this process with the remote program, which runs the same command line from its beginning.
// In that program it does nothing. An error begins with whatNeeds, such as "S3 and SFTP need".
func handOver(whatNeeds string) error {
	if isRemote {
		return nil
	}
	self, _ := os.Executable() // without it, PATH is searched
	program, found := process.Find(remoteProgram, filepath.Dir(self))
	if !found {
		return fmt.Errorf("%s the program %s, which comes with the packages; put it beside %s", whatNeeds, remoteProgram, self)
	}
	return fmt.Errorf("run %s: %w", program, syscall.Exec(program, os.Args, os.Environ()))
}
