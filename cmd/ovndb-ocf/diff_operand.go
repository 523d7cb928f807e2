package main

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
)

// side is one operand: for each database that it holds, how to read that.
type side map[string]func() (*ovsdb.Database, error)

func openSide(c *cli.Context, w world, operand string) (side, error) {
	whole := func(contents *ovn.Contents, err error) (*ovsdb.Database, error) {
		if err == nil && contents.Damage != nil {
			return nil, fmt.Errorf("%s is damaged %w; to salvage what precedes that, see: ovndb-ocf recover --help", operand, contents.Damage)
		} else if err != nil {
			return nil, err
		}
		return contents.Database, nil
	}
	info, missing := os.Stat(operand)
	method, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(operand)), ":")
	switch {
	case missing == nil && !info.IsDir():
		db, err := whole(ovn.ReadFile(c.Context, operand, ovsdb.KeepAll))
		if err != nil {
			return nil, err
		}
		return side{db.Schema.Name: func() (*ovsdb.Database, error) { return db, err }}, nil
	case missing != nil && (method == "unix" || method == "tcp" || method == "ssl"):
		return openServer(c, w, strings.TrimSpace(operand))
	case missing != nil && (strings.Contains(operand, "/") || strings.HasSuffix(operand, ".db")):
		return nil, missing
	}
	s, err := findSiteOrDefaults(c, w)
	if err != nil {
		return nil, err
	}
	found, err := newShelf(s, c.String("dir")).find(operand)
	result := side{}
	for _, db := range ovn.Both {
		if found.Has(db) {
			result[db.Name()] = func() (*ovsdb.Database, error) { return whole(ovn.ReadSource(c.Context, found.Source(c.Context, db))) }
		}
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
		endpoint := ovn.Endpoint{Key: c.String("private-key"), Cert: c.String("certificate"), CACert: c.String("ca-cert")}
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
