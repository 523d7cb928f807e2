package backup

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
)

// generation is one in a place, as far as the names of its objects tell.
// A file that cannot go on under its name, as after a change of the key, is shipped anew as NAME-002, and so on.
type generation struct {
	journal.Header
	// dir is NODE@CHAIN/DB/, and headerName is the name of its header there.
	dir, headerName string
	// end is its last segment without a hole before it, and isDone says that none will follow.
	end    journal.Segment
	isDone bool
	// reached is the furthest end that the shipper has noted, in the objects that lengths names.
	reached journal.Segment
	lengths []string
}

// The words in the names of the objects that tell a generation's length: its last one, and one that it has had.
const doneWord, hasWord = "done", "has"

func newGeneration(dir string, h journal.Header) generation {
	name := fmt.Sprintf("%s_%d_%s_%d", h.Name, h.Began.UnixMilli(), cmp.Or(h.Follows, "none"), h.FollowsSize)
	return generation{Header: h, dir: dir, headerName: name}
}

func (g generation) path() string { return g.dir + g.Name }

func (g generation) headerObject() string { return generationsDir + g.dir + g.headerName }

func (g generation) segmentsDir() string { return segmentsDir + g.path() + "/" }

func (g generation) lengthObject(word string, end journal.Segment) string {
	return fmt.Sprintf("%s%s_%s_%d_%d", generationsDir, g.path(), word, end.To, max(end.Time.UnixMilli(), 0))
}

// outdatedLengths names the objects that tell of a length which a later one has passed.
func (g generation) outdatedLengths() (objects []string) {
	for _, object := range g.lengths {
		isLast := object == g.lengthObject(hasWord, g.reached) && (!g.isDone || g.end.To < g.reached.To)
		if !isLast && strings.HasPrefix(object, generationsDir+g.path()+"_"+hasWord) {
			objects = append(objects, object)
		}
	}
	return objects
}

// splitName returns the journal's name for a generation, and how often that has been shipped, or 0 if it is no such name.
func splitName(name string) (local string, count int) {
	local, suffix, hasSuffix := strings.Cut(name, "-")
	count, _ = strconv.Atoi(suffix) // the name then differs
	switch {
	case !journal.IsGenerationName(local):
		return local, 0
	case !hasSuffix:
		return local, 1
	case count < 2 || fmt.Sprintf("%03d", count) != suffix:
		return local, 0
	}
	return local, count
}

func (g generation) localName() string {
	local, _ := splitName(g.Name)
	return local
}

func (g generation) nextName() string {
	local, count := splitName(g.Name)
	return fmt.Sprintf("%s-%03d", local, count+1)
}

// generationsIn reads the names of the objects of one database. It passes over any that it did not write.
func generationsIn(dir string, names []string) (generations []generation) {
	byName := map[string][]string{}
	for _, name := range names {
		first, _, _ := strings.Cut(name, "_")
		byName[first] = append(byName[first], name)
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		g, ok := generationOf(dir, byName[name])
		if !ok {
			continue
		}
		// The journal knows only its own name for the file before.
		if last := len(generations) - 1; last >= 0 && g.Follows == generations[last].localName() {
			g.Follows = generations[last].Name
		}
		generations = append(generations, g)
	}
	return generations
}

// generationOf reads the names that begin alike.
func generationOf(dir string, names []string) (g generation, ok bool) {
	for _, name := range names {
		if header, isHeader := parseHeader(dir, name); isHeader && !ok {
			g, ok = header, true
		}
	}
	for _, name := range names {
		parts := strings.Split(name, "_")
		if len(parts) != 4 || parts[1] != doneWord && parts[1] != hasWord {
			continue
		}
		end := journal.Segment{To: number(parts[2]), Time: time.UnixMilli(number(parts[3]))}
		object := g.lengthObject(parts[1], end)
		if object != generationsDir+dir+name || !dbfile.IsPlausible(end.Time) {
			continue
		}
		g.lengths = append(g.lengths, object)
		if end.To >= g.reached.To {
			g.reached = end
		}
		if parts[1] == doneWord && end.To >= g.end.To {
			g.end, g.isDone = end, true
		}
	}
	return g, ok
}

func parseHeader(dir, name string) (g generation, ok bool) {
	parts := strings.Split(name, "_")
	if _, count := splitName(parts[0]); len(parts) != 4 || count == 0 {
		return g, false
	}
	header := journal.Header{Name: parts[0], Began: time.UnixMilli(number(parts[1]))}
	header.Follows, header.FollowsSize = strings.TrimPrefix(parts[2], "none"), number(parts[3])
	g = newGeneration(dir, header)
	return g, g.headerName == name && dbfile.IsPlausible(g.Began)
}

func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64) // the name then differs
	return n
}
