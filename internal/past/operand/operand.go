// Package operand finds the databases in what an operator names: a file, plain
// or compressed, a snapshot, a directory, an archive or a pipe.
//
// An archive is named like a directory, so "sos.tar.xz/var/lib" is a part of one.
package operand

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
)

// Stdin is the name of standard input that, unlike "-", a member's name can follow.
const Stdin = "/dev/stdin"

// Database is one database of an operand.
type Database struct {
	// Name is an operand that gives this database alone.
	Name string
	// Schema is the name in its schema, or "" if a damaged file does not tell.
	Schema   string
	Modified time.Time
	// Path opens the plain file, in this process, until the Opener is closed.
	// Of several candidates for NB, or for SB, only the first need have one.
	Path string
}

// Operand is what a name holds.
type Operand struct {
	Name string
	// Databases is never empty, and is sorted by name.
	Databases []Database
	// Searched says that it is a directory or an archive, and Piped that it cannot be read again.
	Searched, Piped bool
	// Skipped has an error for each file in it that could not be read.
	Skipped []error
}

// Opener opens the operands of one command. It reads each only once.
type Opener struct {
	Stdin io.Reader
	// Interconnect has IC-NB and IC-SB count in a directory or an archive.
	Interconnect bool

	limits limits // the defaults, if zero
	opened map[string]*Operand
	pipes  map[string]string
	spools []*os.File
}

// Close frees what was unpacked. Files that were opened by their Path stay readable.
func (o *Opener) Close() {
	for _, spool := range o.spools {
		spool.Close()
	}
}

// Open finds the databases in an operand. In a directory or an archive only NB
// and SB count, whereas a file that is named may be any database, however damaged.
func (o *Opener) Open(ctx context.Context, name string) (*Operand, error) {
	if o.opened == nil {
		o.opened, o.pipes = map[string]*Operand{}, map[string]string{}
	}
	if name == "-" {
		name = Stdin
	}
	if known := o.opened[name]; known != nil {
		return known, nil
	}
	root, member := split(name)
	s := newSearch(ctx, o, strings.TrimRight(root+path.Clean("/"+member), "/"))
	s.Name = name
	if err := s.root(root); err != nil {
		return nil, err
	}
	if len(s.Databases) == 0 {
		return nil, errors.Join(append([]error{s.explainNothing(root)}, s.Skipped[:min(len(s.Skipped), 5)]...)...)
	}
	slices.SortFunc(s.Databases, func(a, b Database) int { return strings.Compare(a.Name, b.Name) })
	o.opened[name] = &s.Operand
	return &s.Operand, nil
}

// split divides a name where it goes on into a file.
func split(name string) (root, member string) {
	for root = name; root != Stdin; root = root[:strings.LastIndexByte(root, '/')] {
		_, err := os.Stat(root)
		isMember := errors.Is(err, syscall.ENOTDIR) || strings.HasPrefix(root, Stdin+"/")
		if !isMember || !strings.Contains(root, "/") {
			break
		}
	}
	return root, name[len(root):]
}

// Ambiguity is the error for an operand that has more databases than are wanted.
type Ambiguity struct {
	*Operand
	Candidates []Database
}

func (a *Ambiguity) Error() string {
	return fmt.Sprintf("%s holds %d databases that could be meant", a.Name, len(a.Candidates))
}

// Each returns the operand's NB, its SB or both, as far as they are wanted. It
// fails if there is none, and with an *Ambiguity if there are two of a kind.
// With none wanted, any will do.
func (o *Operand) Each(wanted ...ovn.DB) ([]Database, error) {
	found := slices.DeleteFunc(slices.Clone(o.Databases), func(d Database) bool {
		return len(wanted) > 0 && d.Schema != "" && !slices.ContainsFunc(wanted, func(db ovn.DB) bool { return db.Name() == d.Schema })
	})
	if len(found) == 0 {
		return nil, fmt.Errorf("%s holds %s, and no %s", o.Name, o.Databases[0].Schema, wanted[0].Name())
	}
	if len(found) > 2 || len(found) == 2 && found[0].Schema == found[1].Schema {
		return nil, &Ambiguity{o, found}
	}
	return found, nil
}

// One is Each, for a caller that takes a single database.
func (o *Operand) One(wanted ...ovn.DB) (Database, error) {
	found, err := o.Each(wanted...)
	if err != nil {
		return Database{}, err
	} else if len(found) > 1 {
		return Database{}, &Ambiguity{o, found}
	}
	return found[0], nil
}
