package brake

import (
	"context"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// Exposed counts the bound ports that SB has and NB lacks. They lose their network when a hold ends.
func Exposed(ctx context.Context, nb, sb *ovsdb.Conn) (int, error) {
	bindings, err := sb.Transact(ctx, ovn.SB.Name(), ovsdb.Select("Port_Binding", "logical_port", "type", "chassis"))
	if err != nil {
		return 0, err
	}
	bound := map[ovsdb.Datum]bool{}
	for _, row := range bindings[0].Rows {
		if row["chassis"] != "" && row["type"].Text() == "" {
			bound[row["logical_port"]] = true
		}
	}
	ports, err := nb.Transact(ctx, ovn.NB.Name(), ovsdb.Select("Logical_Switch_Port", "name"))
	if err != nil {
		return 0, err
	}
	for _, row := range ports[0].Rows {
		delete(bound, row["name"])
	}
	return len(bound), nil
}
