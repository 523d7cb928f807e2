package backup

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
)

// nodeJournals is one node's journals of a pair of databases. A node that has lost its disk begins others.
type nodeJournals struct {
	// name is NODE@CHAIN.
	name        string
	nb          ovn.DB
	generations ovn.Pair[[]generation]
	notes       []journal.NoteName
}

func (s *nodeJournals) node() string { return nodeIn(s.name) }

// nodeIn reads the name of a node's journals, or a path that begins with one.
func nodeIn(name string) string { return strings.Split(name, "@")[0] }

func (s *nodeJournals) noteObject(name journal.NoteName) string {
	return notesDir + s.name + "/" + name.String()
}

// end returns when the node last shipped something of one of its databases.
func (s *nodeJournals) end(side ovn.DB) (end time.Time) {
	for _, g := range s.generations[side] {
		if g.end.To > 0 && g.end.Time.After(end) {
			end = g.end.Time
		}
	}
	return end
}

// span is the time for which a node had one cluster's NB.
type span struct {
	*nodeJournals
	lineage  guard.Lineage
	from, to time.Time
	// notes are those of that time, and isOver says that another cluster's NB has taken its place.
	notes  []journal.NoteName
	isOver bool
}

func (s span) overlaps(gap history.Gap) bool { return gap.To.After(s.from) && gap.From.Before(s.to) }

// gaps returns those of NB.
func (s span) gaps() (gaps []history.Gap) {
	generations := s.generations[ovn.NB]
	for i := 1; i < len(generations); i++ {
		last := generations[i-1]
		if gap, exists := generations[i].GapBefore(last.Header, []journal.Segment{last.end}); exists && s.overlaps(gap) {
			gaps = append(gaps, gap)
		}
	}
	return gaps
}

func earlier(times ...time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }

func later(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

func (s *nodeJournals) spans() (spans []span) {
	if s.end(ovn.NB).IsZero() {
		return nil
	}
	for _, note := range s.notes {
		if last := len(spans) - 1; last < 0 {
			spans = append(spans, span{nodeJournals: s, lineage: note.Lineage, from: s.generations[ovn.NB][0].Began})
		} else if spans[last].lineage != note.Lineage {
			spans[last].to, spans[last].isOver = note.Time, true
			spans = append(spans, span{nodeJournals: s, lineage: note.Lineage, from: note.Time})
		}
		last := &spans[len(spans)-1]
		last.notes, last.to = append(last.notes, note), s.end(ovn.NB)
	}
	return spans
}

// catalog lists the nodes' journals in the place.
func (b Backup) catalog(ctx context.Context) (shipped []*nodeJournals, err error) {
	names, err := b.names(ctx, generationsDir)
	if err != nil {
		return nil, err
	}
	byDir := map[string][]string{}
	for _, name := range names {
		dir, file := path.Split(name)
		byDir[dir] = append(byDir[dir], file)
	}
	for _, dir := range slices.Sorted(maps.Keys(byDir)) {
		name, short, _ := strings.Cut(strings.TrimSuffix(dir, "/"), "/")
		db, known := ovn.Named(short)
		if !known || short != db.Short() {
			continue
		} else if len(shipped) == 0 || shipped[len(shipped)-1].name != name {
			shipped = append(shipped, &nodeJournals{name: name, nb: ovn.NB.In(db.IsInterconnect())})
		}
		shipped[len(shipped)-1].generations[db.Side()] = generationsIn(dir, byDir[dir])
	}
	return shipped, inParallel(ctx, len(shipped), func(ctx context.Context, i int) error { return b.describe(ctx, shipped[i]) })
}

func (b Backup) describe(ctx context.Context, s *nodeJournals) error {
	for _, generations := range s.generations {
		for i, g := range generations {
			if !g.isDone {
				segments, err := b.segments(ctx, g)
				if err != nil {
					return err
				}
				generations[i].end = endOf(chainOf(segments))
			}
		}
	}
	names, err := b.names(ctx, notesDir+s.name+"/")
	for _, text := range names {
		if name, ok := journal.ParseNoteName(text); ok {
			s.notes = append(s.notes, name)
		}
	}
	return err
}
