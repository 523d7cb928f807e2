package main

import (
	"fmt"
	"os"
	"syscall"

	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
)

// isRemote is set in ovndb-ocf-remote alone.
var isRemote bool

// execRemote replaces this process with the remote program, which runs the same command line from its beginning.
// In that program it does nothing. An error begins with whatNeeds, such as "S3 and SFTP need".
func execRemote(whatNeeds string) error {
	if isRemote {
		return nil
	}
	program, err := node.FindRemote(whatNeeds)
	if err != nil {
		return err
	}
	return fmt.Errorf("run %s: %w", program, syscall.Exec(program, os.Args, os.Environ()))
}
