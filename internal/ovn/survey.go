package ovn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// Survey is what a pair of files holds.
type Survey struct {
	Copy  guard.Copy       `json:"copy"`
	Files Pair[FileSurvey] `json:"files"`
}

// FileSurvey is the condition of one file.
type FileSurvey struct {
	Missing    bool `json:"missing,omitzero"`
	Damaged    bool `json:"damaged,omitzero"`
	Unreadable bool `json:"unreadable,omitzero"`
	HasDiffs   bool `json:"has_diffs,omitzero"`
	Torn       bool `json:"torn,omitzero"`
	// Outdated says that the installed schema is an upgrade for the file.
	Outdated bool `json:"outdated,omitzero"`
	// Length is how much of the file is worth keeping: all of it but a torn tail.
	Length int64 `json:"length"`
	// WipedAt and RefilledAt are those of Contents.
	WipedAt    int64 `json:"wiped_at,omitzero"`
	RefilledAt int64 `json:"refilled_at,omitzero"`
	// Clustered says that it is a Raft member's file, and Cluster of which cluster, if it knows.
	Clustered bool            `json:"clustered,omitzero"`
	Cluster   guard.ClusterID `json:"cluster,omitzero"`
}

// OpenPair holds both files open, so that a compaction or a deletion cannot
// change what is read from them.
type OpenPair struct {
	Files Pair[*os.File]
	paths Pair[string]
	infos Pair[fs.FileInfo]
	errs  Pair[error]
	// from is where a survey may begin to replay each file.
	from Pair[int64]
}

// Open opens a pair of files. A file that will not open shows in the survey.
func Open(paths Pair[string]) *OpenPair {
	pair := &OpenPair{paths: paths}
	for db, path := range paths {
		pair.Files[db], pair.infos[db], pair.errs[db] = ovsdb.Open(path)
	}
	return pair
}

// Path returns the path that a file was opened by.
func (p *OpenPair) Path(db DB) string { return p.paths[db] }

// Err says why a file would not open.
func (p *OpenPair) Err(db DB) error { return p.errs[db] }

// Close closes the files.
func (p *OpenPair) Close() {
	for _, f := range p.Files {
		if f != nil {
			f.Close()
		}
	}
}

// SurveyFiles surveys a pair of files. See OpenPair.Survey.
func SurveyFiles(ctx context.Context, paths Pair[string], installed Pair[*ovsdb.Schema]) (Survey, error) {
	pair := Open(paths)
	defer pair.Close()
	return pair.Survey(ctx, installed)
}

// Survey reads both files, and judges each against its installed schema unless
// that is nil. It fails only if ctx ends.
func (p *OpenPair) Survey(ctx context.Context, installed Pair[*ovsdb.Schema]) (Survey, error) {
	var parts Pair[part]
	err := onBoth(func(db DB) error {
		parts[db] = p.read(ctx, db, installed[db])
		return context.Cause(ctx)
	})
	if err != nil {
		return Survey{}, err
	}
	nb, sb := parts[NB], parts[SB]
	c := guard.Copy{
		Head:    guard.Head{Lineages: guard.Lineages{NB: nb.Lineage, SB: sb.Lineage}, Stamp: nb.Stamp},
		Counts:  countsOf(func(db DB, table string) int { return parts[db].Count(table) }),
		Schemas: guard.Schemas{NB: string(nb.Schema.Version), SB: string(sb.Schema.Version)},
		Digest:  guard.Digest(nb.Digest(isTenantTable)),
		Changed: nb.Changed,

		Missing: cmp.Or(nb.missing, sb.missing), Damage: cmp.Or(nb.damage, sb.damage), Unreadable: nb.Unreadable || sb.Unreadable,
		SchemaFault: cmp.Or(nb.schemaFault, sb.schemaFault), SchemaNewer: cmp.Or(nb.schemaNewer, sb.schemaNewer),
	}
	c.OrphanDatapaths, c.OrphanBindings = orphans(nb.Database, sb.Database)
	return Survey{c, Pair[FileSurvey]{nb.condition(), sb.condition()}}, nil
}

func countsOf(count func(db DB, table string) int) guard.Counts {
	return guard.Counts{
		Switches: count(NB, "Logical_Switch"), Routers: count(NB, "Logical_Router"), Ports: count(NB, "Logical_Switch_Port"),
		Datapaths: count(SB, "Datapath_Binding"), Bindings: count(SB, "Port_Binding"),
	}
}

// CountsIn returns the counts of either database.
func CountsIn(db *ovsdb.Database) guard.Counts {
	return countsOf(func(_ DB, table string) int { return db.Count(table) })
}

// Counts returns one database's share of a copy's counts.
func (db DB) Counts(count func(table string) int) guard.Counts {
	return countsOf(func(of DB, table string) int {
		if of != db {
			return 0
		}
		return count(table)
	})
}

// Share returns one database's share of a copy: its lineage and its counts.
func (db DB) Share(c guard.Copy) (guard.Lineage, guard.Counts) {
	if db == NB {
		return c.Lineages.NB, guard.Counts{Switches: c.Counts.Switches, Routers: c.Counts.Routers, Ports: c.Counts.Ports}
	}
	return c.Lineages.SB, guard.Counts{Datapaths: c.Counts.Datapaths, Bindings: c.Counts.Bindings}
}

// part is one file's share of a survey. Its Database is never nil.
type part struct {
	*Contents
	Unreadable, outdated                      bool
	missing, damage, schemaFault, schemaNewer string
}

func (p part) condition() FileSurvey {
	file := FileSurvey{
		Missing: p.missing != "", Damaged: p.damage != "", Unreadable: p.Unreadable,
		HasDiffs: p.HasDiffs, Outdated: p.outdated, Length: p.Size,
	}
	if p.Membership != nil {
		file.Clustered, file.Cluster = true, guard.ClusterID(p.Membership.Cluster)
	}
	if !file.Damaged {
		file.WipedAt, file.RefilledAt, file.Torn = p.WipedAt, p.RefilledAt, p.Intact < p.Size
		// If the tail was all the data there was, somebody may want to dig in it.
		if p.Lineage != "" {
			file.Length = p.Intact
		}
	}
	return file
}

func (p *OpenPair) read(ctx context.Context, db DB, installed *ovsdb.Schema) part {
	nothing := func(size int64) *Contents {
		return &Contents{File: &ovsdb.File{Database: ovsdb.NewDatabase(new(ovsdb.Schema)), Size: size}}
	}
	if errors.Is(p.errs[db], fs.ErrNotExist) {
		return part{Contents: nothing(0), missing: p.paths[db]}
	}
	contents, err := p.replay(ctx, db, installed)
	switch {
	case err != nil:
		return part{Contents: nothing(0), Unreadable: true, damage: fmt.Sprintf("%v cannot be read: %v", db, err)}
	case contents.Database == nil:
		return part{Contents: nothing(contents.Size), damage: fmt.Sprintf("%v is damaged: %v", db, contents.Damage.Cause)}
	case contents.Schema.Name != db.Name():
		return part{Contents: nothing(contents.Size), damage: fmt.Sprintf("the %v file holds %.40q, not %s", db, contents.Schema.Name, db.Name())}
	}
	result := part{Contents: contents}
	if contents.Damage != nil {
		result.damage = fmt.Sprintf("%v is damaged: %.200v", db, contents.Damage)
	}
	if installed != nil && len(contents.Schema.Tables) > 0 {
		result.judgeSchema(db, installed)
	}
	return result
}

func (p *OpenPair) replay(ctx context.Context, db DB, installed *ovsdb.Schema) (*Contents, error) {
	if p.errs[db] != nil {
		return nil, p.errs[db]
	}
	// NB's digest needs every value, and so does the trial of an upgrade. SB is
	// many times larger, so it is otherwise read for two columns alone.
	keep := ovsdb.KeepAll
	if db == SB {
		// A clustered file's schema is known only once it has been read.
		if schema, err := ovsdb.SchemaOf(p.Files[db], p.infos[db].Size()); installed == nil || err == nil && !isUpgrade(schema, installed) {
			keep = func(table, column string) bool {
				return table == "Datapath_Binding" && column == "external_ids" || table == "Port_Binding" && column == "logical_port"
			}
		}
	}
	return read(ctx, p.Files[db], p.from[db], p.infos[db].Size(), keep)
}

func isUpgrade(from, to *ovsdb.Schema) bool {
	return to != nil && from.Version.Compare(to.Version) <= 0 && !from.Equal(to)
}

func (p *part) judgeSchema(db DB, installed *ovsdb.Schema) {
	if p.outdated = isUpgrade(p.Schema, installed); p.outdated {
		if err := p.Fits(installed); err != nil {
			p.schemaFault = fmt.Sprintf("%v cannot go from schema %s to %s: %v", db, p.Schema.Version, installed.Version, err)
		}
		return
	}
	if p.Schema.Equal(installed) {
		return
	}
	p.schemaNewer = fmt.Sprintf("%v has schema %s, newer than the installed %s", db, p.Schema.Version, installed.Version)
	// SB's unknown tables are northd's own output, and nobody misses them.
	if ignored := p.TablesUnknownTo(installed); db == NB && len(ignored) > 0 {
		p.schemaFault = p.schemaNewer + ", and this OVN would ignore " + abridge(ignored)
	} else if needed := installed.ColumnsMissingFrom(p.Schema); len(needed) > 0 {
		p.schemaFault = p.schemaNewer + ", and lacks " + abridge(needed)
	}
}

func abridge(names []string) string {
	const most = 8
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// orphans counts the SB rows that northd would delete because NB lacks their rows.
func orphans(nb, sb *ovsdb.Database) (datapaths, bindings int) {
	networks, ports := map[string]bool{}, map[string]bool{}
	for _, table := range []string{"Logical_Switch", "Logical_Router"} {
		for id := range nb.Rows(table) {
			networks[id.String()] = true
		}
		for _, port := range nb.Rows(table + "_Port") {
			ports[port.Get("name").Text()] = true
		}
	}
	for _, datapath := range sb.Rows("Datapath_Binding") {
		ids := datapath.Get("external_ids")
		if !networks[cmp.Or(ids.Get("logical-switch"), ids.Get("logical-router"))] {
			datapaths++
		}
	}
	for _, binding := range sb.Rows("Port_Binding") {
		name := binding.Get("logical_port").Text()
		if !ports[name] && !ports[strings.TrimPrefix(name, "cr-")] {
			bindings++
		}
	}
	return datapaths, bindings
}
