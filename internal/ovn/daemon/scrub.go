package daemon

import (
	"context"
	"fmt"
	"os"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// FileFault is what is wrong with the file of a running server. The server does not
// notice: it reads the file only at its start, and then serves what precedes the fault.
type FileFault struct {
	DB    ovn.DB `json:"db"`
	Cause string `json:"cause"`
}

func (f FileFault) String() string {
	return fmt.Sprintf("the file of %v is damaged: %s", f.DB, f.Cause)
}

// Scrubbed tells one state of each file from another.
type Scrubbed ovn.Pair[string]

// Scrub checks that the running servers would come back with what they hold. It
// passes over a file that is as it was when it last passed.
func (s *Servers) Scrub(ctx context.Context, last Scrubbed) (faults []FileFault, passed Scrubbed) {
	for _, db := range ovn.Both {
		info, err := os.Stat(s.Path(db))
		if err == nil && dbfile.Identity(info) == last[db] {
			passed[db] = last[db]
			continue
		}
		cause := s.faultOf(ctx, db)
		if cause != "" {
			// A compaction may have been under way. It is over once the server answers.
			if _, err := s.server(db).Control(ctx, "version"); err != nil {
				continue
			}
			cause = s.faultOf(ctx, db)
		}
		switch {
		case ctx.Err() != nil:
		case cause != "":
			faults = append(faults, FileFault{db, cause})
		case err == nil:
			passed[db] = dbfile.Identity(info)
		}
	}
	return faults, passed
}

func (s *Servers) faultOf(ctx context.Context, db ovn.DB) (cause string) {
	file, info, err := ovsdb.Open(s.Path(db))
	if err != nil {
		return err.Error()
	}
	defer file.Close()
	written, isOpen := s.server(db).Process().OffsetIn(info)
	if !isOpen {
		return "another file has taken the place of the one that the server writes"
	}
	// The size is read after the offset, so that a write in between does no harm.
	info, err = file.Stat()
	if err != nil {
		return err.Error()
	} else if info.Size() < written {
		return fmt.Sprintf("it has %d bytes, and the server has written %d", info.Size(), written)
	}
	damage, err := ovsdb.CheckSums(ctx, file, info.Size())
	if err != nil {
		return err.Error()
	} else if damage != nil {
		return damage.Error()
	}
	return ""
}

// Mend has a server write its file again from memory, and returns the name under which the damaged one stays.
func (s *Servers) Mend(ctx context.Context, db ovn.DB) (kept string, err error) {
	kept, err = s.File(db).KeepAs("damaged")
	if err != nil {
		return "", fmt.Errorf("keep the damaged file: %w", err)
	}
	if err := s.RewriteFile(ctx, db); err != nil {
		return kept, err
	}
	if cause := s.faultOf(ctx, db); cause != "" {
		return kept, fmt.Errorf("the file is still not sound: %s", cause)
	}
	dbfile.Mended.Set(kept)
	return kept, nil
}
