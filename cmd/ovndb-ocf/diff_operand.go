package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/operand"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
)

// side is one operand: for each database that it holds, how to read that.
type side map[string]func() (*ovsdb.Database, error)

// openSides lets a side that holds one database say which of the other's is meant.
func (o *operands) openSides() (sides [2]side, err error) {
	var faults [2]error
	open := func(i int) {
		if sides[i], faults[i] = o.openSide(o.c.Args().Get(i)); len(sides[i]) == 1 && len(o.wanted) == 0 {
			o.wanted = slices.DeleteFunc(slices.Clone(ovn.Both[:]), func(db ovn.DB) bool { return sides[i][db.Name()] == nil })
		}
	}
	open(0)
	open(1)
	if errors.As(faults[0], new(*operand.Ambiguity)) {
		open(0)
	}
	return sides, o.refuse(map[string]error{"0": faults[0], "1": faults[1]})
}

func (o *operands) openSide(name string) (side, error) {
	method, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(name)), ":")
	if _, err := os.Stat(name); err != nil && (method == "unix" || method == "tcp" || method == "ssl") {
		return openServer(o.c, o.w, strings.TrimSpace(name))
	}
	found, err := o.open(name)
	if err != nil {
		return nil, err
	}
	files, err := found.Each(o.wanted...)
	result := side{}
	for _, file := range files {
		result[file.Schema] = func() (*ovsdb.Database, error) {
			contents, err := dbfile.ReadFile(o.c.Context, file.Path, ovsdb.KeepAll)
			if err != nil {
				return nil, err
			} else if contents.Damage != nil {
				return nil, fmt.Errorf("%s is damaged %w; to salvage what precedes that, see: ovndb-ocf recover --help", file.Name, contents.Damage)
			}
			return contents.Database, nil
		}
	}
	if read := result[""]; read != nil {
		// A file that does not even say what it is has damage to report.
		_, err = read()
	}
	return result, err
}

func openServer(c *cli.Context, w world, remote string) (side, error) {
	dial := func(ctx context.Context) (*ovsdb.Conn, error) {
		return ovsdb.Dial(ctx, "unix", remote[len("unix:"):], nil)
	}
	if !strings.HasPrefix(strings.ToLower(remote), "unix:") {
		peer, err := raft.ParsePeer(remote)
		if err != nil || peer.Port == 0 {
			return nil, cmp.Or(err, fmt.Errorf("%q has no port, such as 6641 for NB or 6642 for SB", remote))
		}
		address, err := peer.Resolve(c.Context, netip.IPv4Unspecified())
		if err != nil {
			return nil, err
		}
		endpoint := daemon.Endpoint{Key: c.String("private-key"), Cert: c.String("certificate"), CACert: c.String("ca-cert")}
		if peer.Protocol == "ssl" && endpoint.Key == "" {
			s, _ := findSiteOrDefaults(c, w) // without a resource, the missing key is reported
			endpoint = s.config.Network.Endpoints[ovn.NB]
		}
		endpoint.Port, endpoint.TLS = peer.Port, peer.Protocol == "ssl"
		dial = func(ctx context.Context) (*ovsdb.Conn, error) { return endpoint.Dial(ctx, address) }
	}
	session := func(limit time.Duration, use func(context.Context, *ovsdb.Conn) error) error {
		ctx, cancel := context.WithTimeout(c.Context, limit)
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
	result := side{}
	return result, session(clusterTimeout, func(ctx context.Context, conn *ovsdb.Conn) error {
		names, err := conn.Databases(ctx)
		for _, name := range slices.DeleteFunc(names, func(name string) bool { return name == "_Server" }) {
			result[name] = func() (db *ovsdb.Database, err error) {
				err = session(restoreTimeout, func(ctx context.Context, conn *ovsdb.Conn) (err error) {
					db, err = conn.Dump(ctx, name)
					return err
				})
				return db, err
			}
		}
		return err
	})
}
