package dbfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// Survey is what a pair of files holds.
type Survey struct {
	Copy  guard.Copy           `json:"copy"`
	Files ovn.Pair[FileSurvey] `json:"files"`
	// Orphans names the first of the rows that SB has and NB lacks.
	Orphans []string `json:"orphans,omitzero"`
	// Earlier is that of guard.Report.
	Earlier []guard.Digest `json:"earlier,omitempty"`
	// Terms and Losses are what NB's global row tells of.
	Terms  guard.Terms        `json:"terms,omitempty"`
	Losses []guard.LostWrites `json:"losses,omitempty"`
}

// FileSurvey is the condition of one file.
type FileSurvey struct {
	Missing    bool `json:"missing,omitzero"`
	Damaged    bool `json:"damaged,omitzero"`
	Unreadable bool `json:"unreadable,omitzero"`
	HasRows    bool `json:"has_rows,omitzero"`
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

// IsWorthSaving is the one rule for that: the file has a row, or bytes that may have been rows.
func (f FileSurvey) IsWorthSaving() bool { return f.HasRows || f.Damaged || f.Torn }

// SurveyFiles surveys a pair of files. See OpenPair.Survey.
func SurveyFiles(ctx context.Context, paths ovn.Pair[string], installed ovn.Pair[*ovsdb.Schema]) (Survey, error) {
	pair := Open(paths)
	defer pair.Close()
	return pair.Survey(ctx, installed)
}

// Survey reads both files, and judges each against its installed schema unless
// that is nil. It fails only if ctx ends.
func (p *OpenPair) Survey(ctx context.Context, installed ovn.Pair[*ovsdb.Schema]) (Survey, error) {
	var parts ovn.Pair[part]
	err := ovn.OnBoth(func(db ovn.DB) error {
		parts[db] = p.read(ctx, db, installed[db])
		return context.Cause(ctx)
	})
	if err != nil {
		return Survey{}, err
	}
	nb, sb := parts[ovn.NB], parts[ovn.SB]
	sum := nb.Sum(ovn.IsTenantColumn)
	c := guard.Copy{
		Head:     guard.Head{Lineages: guard.Lineages{NB: nb.Lineage, SB: sb.Lineage}, Stamp: nb.Stamp},
		Counts:   ovn.CountsOf(func(db ovn.DB, table string) int { return parts[db].Count(table) }),
		Schemas:  guard.Schemas{NB: string(nb.Schema.Version), SB: string(sb.Schema.Version)},
		Digest:   guard.Digest(sum.String()),
		SBDigest: guard.Digest(sb.Digest(ovn.IsSBsOwn)),
		SBStamp:  sb.Stamp, Changed: nb.Changed, Interconnect: p.Interconnect,

		Missing: cmp.Or(nb.missing, sb.missing), Damage: cmp.Or(nb.damage, sb.damage), Unreadable: nb.Unreadable || sb.Unreadable,
		SchemaFault: cmp.Or(nb.schemaFault, sb.schemaFault), SchemaNewer: cmp.Or(nb.schemaNewer, sb.schemaNewer),
	}
	survey := Survey{Copy: c, Files: ovn.Pair[FileSurvey]{nb.condition(), sb.condition()}, Earlier: nb.recent.digestsBefore(sum)}
	for _, global := range nb.Rows(ovn.NB.In(p.Interconnect).Global()) {
		keys := global.Get("external_ids")
		survey.Terms, survey.Losses = guard.ParseTerms(keys.Get(TermsKey)), LossesIn(keys)
	}
	if p.Interconnect {
		survey.Copy.Counts.Switches = ovn.ICNB.Counts(nb.Count).Switches
	} else {
		survey.findOrphans(nb.Database, sb.Database)
	}
	return survey, nil
}

// part is one file's share of a survey. Its Database is never nil.
type part struct {
	*Contents
	recent                                    recentWrites
	Unreadable, outdated                      bool
	missing, damage, schemaFault, schemaNewer string
}

func (p part) condition() FileSurvey {
	file := FileSurvey{
		Missing: p.missing != "", Damaged: p.damage != "", Unreadable: p.Unreadable,
		HasRows: !p.IsEmpty(), HasDiffs: p.HasDiffs, Outdated: p.outdated, Length: p.Size,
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

func (p *OpenPair) read(ctx context.Context, db ovn.DB, installed *ovsdb.Schema) part {
	nothing := func(size int64) *Contents {
		return &Contents{File: &ovsdb.File{Database: ovsdb.NewDatabase(new(ovsdb.Schema)), Size: size}}
	}
	if errors.Is(p.errs[db], fs.ErrNotExist) {
		return part{Contents: nothing(0), missing: p.paths[db]}
	}
	var recent recentWrites
	contents, err := p.replay(ctx, db, installed, &recent)
	switch db = db.In(p.Interconnect); {
	case err != nil:
		return part{Contents: nothing(0), Unreadable: true, damage: fmt.Sprintf("%v cannot be read: %v", db, err)}
	case contents.Database == nil:
		return part{Contents: nothing(contents.Size), damage: fmt.Sprintf("%v is damaged: %v", db, contents.Damage.Cause)}
	case contents.Schema.Name != db.Name():
		damage := fmt.Sprintf("the %v file holds %.40q, not %s", db, contents.Schema.Name, db.Name())
		return part{Contents: nothing(contents.Size), damage: damage}
	}
	result := part{Contents: contents, recent: recent}
	if contents.Damage != nil {
		result.damage = fmt.Sprintf("%v is damaged: %.200v", db, contents.Damage)
	}
	if installed != nil && len(contents.Schema.Tables) > 0 {
		result.judgeSchema(db, installed)
	}
	return result
}

func (p *OpenPair) replay(ctx context.Context, db ovn.DB, installed *ovsdb.Schema, recent *recentWrites) (*Contents, error) {
	if p.errs[db] != nil {
		return nil, p.errs[db]
	}
	// NB's digest needs every value, and so does the trial of an upgrade. SB is
	// many times larger, so it is otherwise read for its own rows and for what ties it to NB.
	keep := ovsdb.KeepAll
	if db == ovn.SB {
		// A clustered file's schema is known only once it has been read.
		if schema, err := ovsdb.SchemaOf(p.Files[db], p.Sizes[db]); installed == nil || err == nil && !isUpgrade(schema, installed) {
			keep = func(table, column string) bool {
				return ovn.IsSBsOwn(table, column) ||
					table == "Datapath_Binding" && column == "external_ids" ||
					table == "Port_Binding" && column == "logical_port"
			}
		}
	}
	if dated := p.dated[db]; dated != nil {
		return dated.read(ctx, db, p.Files[db], p.Sizes[db], keep)
	}
	if db == ovn.NB {
		return Replay(ctx, p.Files[db], p.Sizes[db], ovsdb.Options{Keep: keep, From: p.from[db], Track: true}, recent.observe)
	}
	return read(ctx, p.Files[db], p.from[db], p.Sizes[db], keep)
}

// NoSchemas makes a survey leave the schemas unjudged.
var NoSchemas ovn.Pair[*ovsdb.Schema]

// maxOrphans is how many rows a survey names.
const maxOrphans = 400

// findOrphans finds the SB rows that northd would delete because NB lacks their rows.
func (s *Survey) findOrphans(nb, sb *ovsdb.Database) {
	networks, ports := map[string]bool{}, map[string]bool{}
	for _, table := range []string{"Logical_Switch", "Logical_Router"} {
		for id := range nb.Rows(table) {
			networks[id.String()] = true
		}
		for _, port := range nb.Rows(table + "_Port") {
			ports[port.Get("name").Text()] = true
		}
	}
	note := func(count *int, kind, name string) {
		*count++
		if len(s.Orphans) < maxOrphans {
			s.Orphans = append(s.Orphans, fmt.Sprintf("%s %.64s", kind, name))
		}
	}
	for _, datapath := range sb.Rows("Datapath_Binding") {
		ids := datapath.Get("external_ids")
		if id := cmp.Or(ids.Get("logical-switch"), ids.Get("logical-router")); !networks[id] {
			note(&s.Copy.OrphanDatapaths, "datapath", cmp.Or(ids.Get("name"), id))
		}
	}
	for _, binding := range sb.Rows("Port_Binding") {
		if name := binding.Get("logical_port").Text(); !ports[name] && !ports[strings.TrimPrefix(name, "cr-")] {
			note(&s.Copy.OrphanBindings, "port", name)
		}
	}
	slices.Sort(s.Orphans)
}
