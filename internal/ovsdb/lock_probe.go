package ovsdb

import (
	"context"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
)

// IsLockHeld reports whether some client has one of the server's locks. The server then tells that client again that it has.
func (c *Conn) IsLockHeld(ctx context.Context, lock string) (bool, error) {
	// The request to unlock leaves in the same write, so the lock is never kept, whatever befalls this process.
	reply, err := c.stream(ctx, "lock", func(w io.Writer) error {
		_, err := fmt.Fprintf(w, `[%s]}{"id":0,"method":"unlock","params":[%[1]s]`, quote(lock))
		return err
	})
	if err != nil {
		return false, err
	}
	var result struct {
		Locked bool `json:"locked"`
	}
	if err := json.Unmarshal(reply, &result); err != nil {
		return false, err
	}
	// The server would log a warning if the connection closed with its second reply unread.
	_, err = c.Databases(ctx)
	return !result.Locked, err
}
