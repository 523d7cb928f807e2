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
	// Cluster is the start of an ID, and Node a name. Either may be "".
	Cluster, Node string
}

// choose takes the latest cluster that has had data, unless an earlier one had far more. A new, empty one never hides that.
func (r Request) choose(clusters []Cluster) (Cluster, error) {
	clusters = slices.DeleteFunc(slices.Clone(clusters), func(c Cluster) bool {
		return c.DB != ovn.NB.In(r.DB.IsInterconnect()).Short() || !strings.HasPrefix(string(c.ID), r.Cluster)
	})
	if len(clusters) == 0 {
		return Cluster{}, errors.New("the place has no backup of such a cluster; see: ovndb-ocf backup list")
	}
	first := slices.MinFunc(clusters, func(a, b Cluster) int { return a.From.Compare(b.From) }).From
	clusters = slices.DeleteFunc(clusters, func(c Cluster) bool { return !r.At.IsZero() && c.From.After(r.At) })
	if len(clusters) == 0 {
		return Cluster{}, fmt.Errorf("the backup begins at %s", first.Local().Format(history.ExactTime))
	}
	if slices.ContainsFunc(clusters, Cluster.HasHadData) {
		clusters = slices.DeleteFunc(clusters, func(c Cluster) bool { return !c.HasHadData() })
	}
	latest := clusters[len(clusters)-1]
	for _, other := range clusters[:len(clusters)-1] {
		// Two that have shipped side by side are two clouds.
		if latest.Counts.HasCollapsedFrom(other.Counts) || other.overlap(latest) > history.LossSpan {
			return Cluster{}, fmt.Errorf("the place has cluster %v (%s) and cluster %v (%s); "+
				"choose one with --cluster ID, and see: ovndb-ocf backup list",
				other.ID, other.Counts.Brief(), latest.ID, latest.Counts.Brief())
		}
	}
	if r.Node != "" {
		isOfAnother := func(s span) bool { return !strings.EqualFold(s.node(), r.Node) }
		latest.spans = slices.DeleteFunc(slices.Clone(latest.spans), isOfAnother)
		if len(latest.spans) == 0 {
			return Cluster{}, fmt.Errorf("no node %q has shipped cluster %v; see: ovndb-ocf backup list", r.Node, latest.ID)
		}
	}
	return latest, nil
}

func (b Backup) clusterFor(ctx context.Context, r Request) (Cluster, error) {
	clusters, err := b.List(ctx)
	if err != nil {
		return Cluster{}, err
	}
	chosen, err := r.choose(clusters)
	if err == nil && r.Cluster == "" && b.Own != "" && chosen.ID != b.Own {
		return Cluster{}, fmt.Errorf("that backup is of cluster %v (%s), and this node has cluster %v; "+
			"to use it all the same, add: --cluster %v",
			chosen.ID, chosen.Counts.Brief(), b.Own, chosen.ID)
	}
	return chosen, err
}
