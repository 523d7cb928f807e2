//go:build remote

package main

import (
	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron"
	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron/sqldb"
)

func init() {
	openNeutron = func(setting neutron.Setting) (neutronDatabase, error) { return sqldb.Open(setting) }
}
