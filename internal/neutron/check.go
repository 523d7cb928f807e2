package neutron

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

// pauses precede each further look. Neutron's two writes for one request are mostly under half a second apart.
var pauses = []time.Duration{time.Second, 3 * time.Second}

// Check compares a live NB, of which readNB gives the columns of Keep. The two databases cannot be read at one instant,
// so a difference counts only if further looks show it too. Without one, Check looks once and does not wait.
func Check(ctx context.Context, reader Reader, readNB func(context.Context) (*ovsdb.Database, error)) (Comparison, error) {
	// Neutron notes a revision after NB has it. So in this order no row seems to be behind.
	inv, err := reader.Read(ctx)
	if err != nil {
		return Comparison{}, err
	}
	nb, err := readNB(ctx)
	if err != nil {
		return Comparison{}, fmt.Errorf("read NB: %w", err)
	}
	c := compare(inv, nb)
	c.addInstances(nb)
	for _, pause := range pauses {
		if len(c.Differences) == 0 {
			break
		}
		if err := process.Sleep(ctx, pause); err != nil {
			return Comparison{}, err
		}
		c.Differences, err = confirm(ctx, c.Differences, reader, readNB)
		if err != nil {
			return Comparison{}, err
		}
	}
	c.Suspicion = c.suspicion()
	return c, nil
}

// confirm reads NB first. Neutron commits a revision before NB gets it, so in this order no row seems to be ahead.
func confirm(
	ctx context.Context, candidates []Difference, reader Reader, readNB func(context.Context) (*ovsdb.Database, error),
) ([]Difference, error) {
	nb, err := readNB(ctx)
	if err != nil {
		return nil, fmt.Errorf("read NB: %w", err)
	}
	var ids []ID
	for _, d := range candidates {
		ids = append(ids, d.Subject.IDs()...)
	}
	inv, err := reader.ReadSome(ctx, ids)
	if err != nil {
		return nil, err
	}
	again := compare(inv, nb).Differences
	return slices.DeleteFunc(candidates, func(d Difference) bool {
		_, isStillThere := slices.BinarySearchFunc(again, d, inOrder)
		return !isStillThere
	}), nil
}
