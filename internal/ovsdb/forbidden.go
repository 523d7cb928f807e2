package ovsdb

import (
	"errors"
	"strings"
)

// IsForbidden reports whether RBAC has refused a transaction.
func IsForbidden(err error) bool {
	refusal, isRefusal := errors.AsType[ServerError](err)
	return isRefusal && strings.HasPrefix(string(refusal), "permission error")
}
