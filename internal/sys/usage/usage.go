// Package usage marks the errors that are a wrong call, for which a command exits 2.
package usage

import "fmt"

// Error says that what an operator has given cannot be right.
type Error struct{ error }

// Errorf returns one.
func Errorf(format string, args ...any) error { return Error{fmt.Errorf(format, args...)} }

func (e Error) Unwrap() error { return e.error }
