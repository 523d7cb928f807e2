package operand

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
)

const answerTimeout, dumpTimeout = 30 * time.Second, 10 * time.Minute

// Side is one operand of a comparison: for each database that it holds, how to read that.
type Side map[string]func() (*ovsdb.Outline, error)

// Side returns the operand's databases, as far as they are wanted.
func (o *Operand) Side(ctx context.Context, wanted ...ovn.DB) (Side, error) {
	files, err := o.Each(wanted...)
	result := Side{}
	for _, file := range files {
		result[file.Schema] = func() (*ovsdb.Outline, error) {
			defer debug.FreeOSMemory()
			opened, info, err := ovsdb.Open(file.Path) // the garbage collector closes it, after the outline
			if err != nil {
				return nil, err
			}
			contents, err := ovsdb.Read(ctx, opened, info.Size(), ovsdb.Options{ForOutline: true})
			if err != nil {
				return nil, err
			} else if contents.Damage != nil {
				return nil, fmt.Errorf("%s is damaged %w; to salvage what precedes that, see: ovndb-ocf recover --help",
					file.Name, contents.Damage)
			}
			return contents.Outline(), nil
		}
	}
	if read := result[""]; read != nil {
		// A file that does not even say what it is has damage to report.
		_, err = read()
	}
	return result, err
}

// ServerSide asks the server at "unix:PATH", "tcp:IP:PORT" or "ssl:IP:PORT" what it holds.
func ServerSide(ctx context.Context, remote string, credentials func() daemon.Endpoint) (Side, error) {
	dial := func(ctx context.Context) (*ovsdb.Conn, error) {
		return ovsdb.Dial(ctx, "unix", remote[len("unix:"):], nil)
	}
	if !strings.HasPrefix(strings.ToLower(remote), "unix:") {
		peer, err := raft.ParsePeer(remote)
		if err != nil || peer.Port == 0 {
			return nil, cmp.Or(err, fmt.Errorf("%q has no port, such as 6641 for NB or 6642 for SB", remote))
		}
		address, err := peer.Resolve(ctx, netip.IPv4Unspecified())
		if err != nil {
			return nil, err
		}
		var endpoint daemon.Endpoint
		if peer.Protocol == "ssl" {
			endpoint = credentials()
		}
		endpoint.Port, endpoint.TLS = peer.Port, peer.Protocol == "ssl"
		dial = func(ctx context.Context) (*ovsdb.Conn, error) { return endpoint.Dial(ctx, address) }
	}
	session := func(limit time.Duration, use func(context.Context, *ovsdb.Conn) error) error {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		conn, err := dial(ctx)
		if err == nil {
			defer conn.Close()
			err = use(ctx, conn)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", remote, err)
		}
		return nil
	}
	result := Side{}
	return result, session(answerTimeout, func(ctx context.Context, conn *ovsdb.Conn) error {
		names, err := conn.Databases(ctx)
		for _, name := range slices.DeleteFunc(names, func(name string) bool { return name == "_Server" }) {
			result[name] = func() (outline *ovsdb.Outline, err error) {
				err = session(dumpTimeout, func(ctx context.Context, conn *ovsdb.Conn) error {
					db, err := conn.Dump(ctx, name)
					if err == nil {
						outline = db.Outline()
					}
					return err
				})
				return outline, err
			}
		}
		return err
	})
}

// Compare reads the databases that both sides hold, one at a time, and returns their differences.
func Compare(sides [2]Side, wanted []ovn.DB) (tables []dbfile.TableDiff, err error) {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(sides[0])), func(name string) bool {
		return sides[1][name] == nil || len(wanted) > 0 && name != wanted[0].Name()
	})
	if len(names) == 0 {
		inA := slices.Sorted(maps.Keys(sides[0]))
		inB := slices.Sorted(maps.Keys(sides[1]))
		return nil, fmt.Errorf("there is nothing to compare: A holds %q, and B holds %q", inA, inB)
	}
	for _, name := range names {
		a, err := sides[0][name]()
		if err != nil {
			return nil, err
		}
		b, err := sides[1][name]()
		if err != nil {
			return nil, err
		}
		differences, err := a.Diff(b)
		if err != nil {
			return nil, err
		}
		tables = append(tables, dbfile.ByTable(name, differences, b, a)...)
	}
	return tables, nil
}
