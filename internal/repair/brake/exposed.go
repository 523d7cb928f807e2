package brake

import (
	"context"
	"maps"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// Exposed lists the bound ports that SB has and NB lacks. They lose their network when a hold ends.
func Exposed(ctx context.Context, nb, sb *ovsdb.Conn) ([]string, error) {
	bindings, err := sb.Transact(ctx, ovn.SB.Name(), ovsdb.Select("Port_Binding", "logical_port", "type", "chassis"))
	if err != nil {
		return nil, err
	}
	bound := map[string]bool{}
	for _, row := range bindings[0].Rows {
		if row["chassis"] != "" && row["type"].Text() == "" {
			bound[row["logical_port"].Text()] = true
		}
	}
	ports, err := nb.Transact(ctx, ovn.NB.Name(), ovsdb.Select("Logical_Switch_Port", "name"))
	if err != nil {
		return nil, err
	}
	for _, row := range ports[0].Rows {
		delete(bound, row["name"].Text())
	}
	return slices.Sorted(maps.Keys(bound)), nil
}
