package status

import (
	"strings"
)

// Word quotes a value that goes into a suggested command, since that will be pasted into a shell.
func Word[T ~string](value T) string {
	isSpecial := func(r rune) bool {
		return !strings.ContainsRune("_-./:@+=", r) && (r < '0' || r > '9') && (r|0x20 < 'a' || r|0x20 > 'z')
	}
	if !strings.ContainsFunc(string(value), isSpecial) {
		return string(value)
	}
	return "'" + strings.ReplaceAll(string(value), "'", `'\''`) + "'"
}
