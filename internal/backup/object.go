// Package backup keeps the journal in another place, and restores from there.
//
// Nothing in a place is ever rewritten, and each journal has its own names, so
// nodes need no coordination and a wipe cannot replace the good past.
package backup

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"filippo.io/age"

	"github.com/ovndb-ocf/ovndb-ocf/internal/backup/place"
	"github.com/ovndb-ocf/ovndb-ocf/internal/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/parallel"
	"github.com/ovndb-ocf/ovndb-ocf/internal/versioned"
)

// The directories of a place. Another format would take another root.
const (
	generationsDir = "v1/generations/"
	segmentsDir    = "v1/segments/"
	notesDir       = "v1/notes/"
	verifiedDir    = "v1/verified/"
)

// callTimeout bounds the transfer of one object, and listTimeout one listing.
const callTimeout, listTimeout = time.Minute, 10 * time.Minute

// Backup is a place, with the keys for what is in it.
type Backup struct {
	Place place.Place
	// Recipients are those to whom segments are encrypted, and Identities open them.
	Recipients []age.Recipient
	Identities []age.Identity
	// Config is the file of settings, unless that is the usual one. NamesKey says that it has an identity.
	Config   string
	NamesKey bool
}

// expectsEncryption reports whether the operator has named a key of either kind.
func (b Backup) expectsEncryption() bool { return len(b.Recipients)+len(b.Identities) > 0 }

// label is a frame that zstd passes over. It ties an object's contents to its name.
func label(name string) []byte {
	const skippableFrame = 0x184d2a50
	return append(binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, skippableFrame), uint32(len(name))), name...)
}

// put takes a name that exists for its own earlier attempt, since a name always stands for the same contents.
func (b Backup) put(ctx context.Context, name string, plain []byte) error {
	object := journal.Compress(label(name), plain)
	// Only segments hold rows. The rest stays readable to a host that prunes and has no key.
	if len(b.Recipients) > 0 && strings.HasPrefix(name, segmentsDir) {
		sealed := bytes.NewBuffer(make([]byte, 0, len(object)+4096))
		w, err := age.Encrypt(sealed, b.Recipients...)
		if err != nil {
			return err
		} else if _, err := w.Write(object); err != nil {
			return err
		} else if err := w.Close(); err != nil {
			return err
		}
		object = sealed.Bytes()
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := b.Place.Put(ctx, name, object); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// Fault is an object that is missing, or is not what was written. Any other error says nothing about the backup.
type Fault struct {
	Object string `json:"object"`
	Cause  string `json:"cause"`
}

func (f *Fault) Error() string { return f.Object + ": " + f.Cause }

// get returns an object's compressed contents.
func (b Backup) get(ctx context.Context, name string) (packed []byte, isEncrypted bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	object, err := b.Place.Get(ctx, name, 2*journal.SegmentSize)
	switch isEncrypted = bytes.HasPrefix(object, []byte("age-encryption.org/")); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, false, &Fault{name, "it is missing"}
	case errors.Is(err, place.ErrTooLarge):
		return nil, false, &Fault{name, "it is larger than any that is written"}
	case err != nil:
		return nil, false, err
	case isEncrypted:
		if object, err = b.decrypt(name, object); err != nil {
			return nil, false, err
		}
	}
	packed, isIt := bytes.CutPrefix(object, label(name))
	if !isIt {
		return nil, false, &Fault{name, "it was altered, or is another object"}
	}
	return packed, isEncrypted, nil
}

func (b Backup) decrypt(name string, object []byte) ([]byte, error) {
	if len(b.Identities) == 0 {
		return nil, errors.New("the backup is encrypted; give its key with --identity FILE")
	}
	r, err := age.Decrypt(bytes.NewReader(object), b.Identities...)
	if err == nil {
		object, err = io.ReadAll(r)
	}
	if errors.As(err, new(*age.NoIdentityMatchError)) {
		return nil, &Fault{name, "it is encrypted to another key than that of --identity"}
	} else if err != nil {
		return nil, &Fault{name, "it was altered or cut short"}
	}
	return object, nil
}

func putValue[T any](ctx context.Context, b Backup, name string, value T) error {
	return b.put(ctx, name, []byte(versioned.Encode(value)))
}

func getValue[T any](ctx context.Context, b Backup, name string) (value T, err error) {
	packed, _, err := b.get(ctx, name)
	if err != nil {
		return value, err
	}
	text, err := journal.Decompress(packed)
	if err == nil {
		value, err = versioned.Decode[T](string(text))
	}
	if errors.Is(err, versioned.ErrNewer) {
		return value, fmt.Errorf("%s: %w", name, err)
	} else if err != nil {
		return value, &Fault{name, "it was altered or cut short"}
	}
	return value, nil
}

// names lists what is under a prefix, without that, in order.
func (b Backup) names(ctx context.Context, prefix string) (names []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	for object, err := range b.Place.List(ctx, prefix) {
		if err != nil {
			return nil, err
		}
		names = append(names, strings.TrimPrefix(object.Name, prefix))
	}
	slices.Sort(names)
	return names, nil
}

// transfers is how many objects are fetched or deleted at a time.
const transfers = 16

// inParallel stops at the first failure.
func inParallel(ctx context.Context, n int, step func(ctx context.Context, i int) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var next atomic.Int64
	err := parallel.Do(slices.Repeat([]func() error{func() error {
		for i := int(next.Add(1)) - 1; i < n && ctx.Err() == nil; i = int(next.Add(1)) - 1 {
			if err := step(ctx, i); err != nil {
				cancel(err)
			}
		}
		return nil
	}}, min(n, transfers))...)
	return cmp.Or(err, context.Cause(ctx))
}
