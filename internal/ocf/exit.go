// Package ocf is the contract between Pacemaker and a resource agent: the
// environment, parameters, exit codes, meta-data and logs.
package ocf

import (
	"errors"
	"fmt"
	"strings"
)

// Code is an action's exit code.
type Code int

// The exit codes. Pacemaker before 2.0.5 knows none above 9.
const (
	Success          Code = 0
	ErrGeneric       Code = 1
	ErrArgs          Code = 2 // bans this node
	ErrUnimplemented Code = 3
	ErrPermission    Code = 4 // bans this node
	ErrInstalled     Code = 5 // bans this node
	ErrConfigured    Code = 6 // stops every replica
	NotRunning       Code = 7
	RunningMaster    Code = 8
	FailedMaster     Code = 9
)

// maxExitReason is where Pacemaker cuts an exit reason, by bytes.
const maxExitReason = 128

// Error is a failure that calls for a particular exit code.
type Error struct {
	Code Code
	Err  error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Errorf returns an Error.
func Errorf(code Code, format string, args ...any) error {
	return &Error{code, fmt.Errorf(format, args...)}
}

// CodeOf returns the exit code for an action's error.
func CodeOf(err error) Code {
	var coded *Error
	switch {
	case err == nil:
		return Success
	case errors.As(err, &coded):
		return coded.Code
	}
	return ErrGeneric
}

// ExitReason returns the stderr line that makes Pacemaker show err.
func (e Env) ExitReason(err error) string {
	reason := ASCII(err.Error())
	if len(reason) > maxExitReason {
		reason = reason[:maxExitReason-3] + "..."
	}
	return e.or("OCF_EXIT_REASON_PREFIX", "ocf-exit-reason:") + reason + "\n"
}

// ASCII makes text safe for one line of a log, an attribute or a terminal.
func ASCII(text string) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, strings.ReplaceAll(text, "\n", "; "))
}
