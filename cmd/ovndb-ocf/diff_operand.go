package main

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/operand"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
)

// openSides lets a side that holds one database say which of the other's is meant.
func (o *operands) openSides() (sides [2]operand.Side, err error) {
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

func (o *operands) openSide(name string) (operand.Side, error) {
	method, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(name)), ":")
	if _, err := os.Stat(name); err != nil && (method == "unix" || method == "tcp" || method == "ssl") {
		return operand.ServerSide(o.c.Context, strings.TrimSpace(name), o.credentials)
	}
	found, err := o.open(name)
	if err != nil {
		return nil, err
	}
	return found.Side(o.c.Context, o.wanted...)
}

// credentials are those of the flags, or else the resource's.
func (o *operands) credentials() daemon.Endpoint {
	if o.c.String("private-key") != "" {
		return daemon.Endpoint{Key: o.c.String("private-key"), Cert: o.c.String("certificate"), CACert: o.c.String("ca-cert")}
	}
	h, _ := o.w.findHost(o.c, node.FindOrAssume) // without a resource, the missing key is reported
	return h.Config.Network.Endpoints[ovn.NB]
}
