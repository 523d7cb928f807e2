package main

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ocf"
)

// isAction tells a call of the resource agent from an operator's command.
func isAction(args []string, w world) bool {
	byName := filepath.Base(args[0]) == "ovndb-servers"
	asAgent := w.env.IsPresent() || byName
	if len(args) < 2 {
		return asAgent
	}
	switch name := args[1]; {
	case name == "status":
		// It is both, and an operator's shell may have OCF_ROOT.
		return len(args) == 2 && (w.env.NamesResource() || byName && w.env.IsPresent())
	case node.IsAction(name):
		return true
	case newApp(w).Command(name) != nil || strings.HasPrefix(name, "-"):
		return false
	}
	return asAgent
}

func runAction(args []string, w world) ocf.Code {
	if len(args) != 2 {
		fmt.Fprint(w.stderr, node.ActionUsage)
		return ocf.ErrArgs
	}
	code, err := node.RunAction(w.system(), args[1], args[0])
	if err == nil {
		return code
	}
	if code == ocf.Success {
		code = ocf.CodeOf(err)
	}
	if w.env.IsPresent() {
		ocf.NewLog(w.env, w.stderr).Errorf("%s: %v", args[1], err)
	}
	fmt.Fprint(w.stderr, w.env.ExitReason(err))
	return code
}
