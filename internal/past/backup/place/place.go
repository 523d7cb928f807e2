// Package place says what a backup needs from the storage that holds it.
// The packages below it implement that for a directory, S3 and SFTP.
package place

import (
	"context"
	"errors"
	"io"
	"iter"
)

// Place stores objects that never change. Several goroutines, and several
// hosts, may use one at the same time. Every call ends when its context does,
// and a failure leaves nothing behind that spoils the next call.
type Place interface {
	// Put stores an object whole and durably, or not at all. If the name is
	// taken, it changes nothing and the error is fs.ErrExist. An answer can be
	// lost, so a Put that failed may have stored the object, and fs.ErrExist
	// may be about the caller's own.
	Put(ctx context.Context, name string, data []byte) error

	// Add is Put for a name that no other call can have, which may save a request.
	Add(ctx context.Context, name string, data []byte) error

	// Get returns an object. The error is fs.ErrNotExist if the place answers
	// that it has none, and ErrTooLarge if it has more than limit bytes.
	Get(ctx context.Context, name string, limit int64) ([]byte, error)

	// List gives, in any order, the objects whose names begin with prefix,
	// which need not end at a slash. An error is the last thing it gives, and
	// means that the listing is incomplete. The loop may call other methods.
	List(ctx context.Context, prefix string) iter.Seq2[Object, error]

	// Delete removes some objects. A missing one is no error, as S3 cannot tell.
	Delete(ctx context.Context, names ...string) error

	// Close drops the connections, once all other calls have returned.
	Close() error

	// String names the place for an operator, and holds no secret.
	String() string
}

// Object is what a listing says. Only its name has been checked.
type Object struct {
	Name string
	Size int64
}

const (
	// MaxSize bounds an object: 16 MiB, and room for what encryption adds.
	MaxSize = 17 << 20
	// MaxListed bounds the entries that one listing reads, skipped ones included.
	MaxListed = 5_000_000
)

var (
	// ErrNoRoot says that the place's own directory is missing. It is not
	// fs.ErrNotExist, so that a wrong path cannot pass for a lost object.
	ErrNoRoot = errors.New("the directory does not exist")
	// ErrTooLarge says that an object exceeds the caller's limit or MaxSize.
	ErrTooLarge = errors.New("the object is too large")
	// ErrTooMany says that a listing exceeds its bounds.
	ErrTooMany = errors.New("there are too many entries to list")
	// ErrFull says that the place has no room.
	ErrFull = errors.New("the disk is full, or a quota is used up")
)

// ReadAll reads an object of a stated size, and never more than that.
func ReadAll(r io.Reader, size, limit int64) ([]byte, error) {
	if size < 0 || size > min(limit, MaxSize) {
		return nil, ErrTooLarge
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(r, data); err != nil {
		return nil, err
	}
	return data, nil
}
