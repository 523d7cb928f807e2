package backup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
)

// Request says what is wanted of a place.
type Request struct {
	// DB is either database of the pair.
	DB ovn.DB
	// At is zero for the latest moment, and history.EndOfTime for that even if it follows a loss.
	At time.Time
	// Lineage is the start of an ID, and Node a name. Either may be "".
	Lineage, Node string
}

// choose takes the latest cluster that has had data, unless an earlier one had far more. A new, empty one never hides that.
func (r Request) choose(clouds []Cloud) (Cloud, error) {
	clouds = slices.DeleteFunc(slices.Clone(clouds), func(c Cloud) bool {
		return c.DB != ovn.NB.In(r.DB.IsInterconnect()).Short() || !strings.HasPrefix(string(c.ID), r.Lineage)
	})
	if len(clouds) == 0 {
		return Cloud{}, errors.New("the place has no backup of such a cluster; see: ovndb-ocf backup list")
	}
	first := slices.MinFunc(clouds, func(a, b Cloud) int { return a.From.Compare(b.From) }).From
	clouds = slices.DeleteFunc(clouds, func(c Cloud) bool { return !r.At.IsZero() && c.From.After(r.At) })
	if len(clouds) == 0 {
		return Cloud{}, fmt.Errorf("the backup begins at %s", first.Local().Format(history.ExactTime))
	}
	if slices.ContainsFunc(clouds, Cloud.HasHadData) {
		clouds = slices.DeleteFunc(clouds, func(c Cloud) bool { return !c.HasHadData() })
	}
	latest := clouds[len(clouds)-1]
	for _, other := range clouds[:len(clouds)-1] {
		// Two that have shipped side by side are two clouds.
		if latest.Counts.HasCollapsedFrom(other.Counts) || other.overlap(latest) > history.LossSpan {
			return Cloud{}, fmt.Errorf("the place has cluster %v (%s) and cluster %v (%s); "+
				"choose one with --cluster ID, and see: ovndb-ocf backup list",
				other.ID, other.Counts.Brief(), latest.ID, latest.Counts.Brief())
		}
	}
	if r.Node != "" {
		isOfAnother := func(s span) bool { return !strings.EqualFold(s.node(), r.Node) }
		latest.spans = slices.DeleteFunc(slices.Clone(latest.spans), isOfAnother)
		if len(latest.spans) == 0 {
			return Cloud{}, fmt.Errorf("no node %q has shipped cluster %v; see: ovndb-ocf backup list", r.Node, latest.ID)
		}
	}
	return latest, nil
}

func (b Backup) cloudFor(ctx context.Context, r Request) (Cloud, error) {
	clouds, err := b.List(ctx)
	if err != nil {
		return Cloud{}, err
	}
	chosen, err := r.choose(clouds)
	if err == nil && r.Lineage == "" && b.Own != "" && chosen.ID != b.Own {
		return Cloud{}, fmt.Errorf("that backup is of cluster %v (%s), and this node has cluster %v; "+
			"to use it all the same, add: --cluster %v",
			chosen.ID, chosen.Counts.Brief(), b.Own, chosen.ID)
	}
	return chosen, err
}
