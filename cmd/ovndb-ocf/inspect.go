package main

import (
	"maps"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/resources"
)

func inspectCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "inspect", ArgsUsage: "FILE",
		Usage: "say what a database file holds, verifying every checksum",
		Description: "It takes no lock, so the file may be in use. Exits 0 if the file is sound, 1 if it is\n" +
			"damaged, and 2 if it cannot be opened or is no database.\n\n" + fileForms +
			"Example: ovndb-ocf inspect /var/lib/ovn/ovnnb_db.db",
		Flags:  []cli.Flag{dbFlag(), jsonFlag(), resourceFlag()},
		Before: takes(1, "one FILE"), Action: w.do(inspect),
	}
}

// inspection has null for what a file lacks.
type inspection struct {
	// File is set for what was found in a directory or an archive.
	File          string         `json:"file,omitzero"`
	Database      *string        `json:"database"`
	SchemaVersion *string        `json:"schema_version"`
	Format        *string        `json:"format"`
	Lineage       *string        `json:"lineage"`
	Stamp         *string        `json:"stamp"`
	Rows          map[string]int `json:"rows"`
	Damage        *string        `json:"damage"`
	TornBytes     int64          `json:"torn_bytes"`
	Raft          *raftFile      `json:"raft,omitzero"`
}

type raftFile struct {
	Cluster string `json:"cluster_id"`
	Server  string `json:"server_id"`
	Address string `json:"address"`
	Index   uint64 `json:"index"`
	// State is "member", "joining" or "left".
	State   string            `json:"state"`
	Members map[string]string `json:"members"`
}

func inspect(c *cli.Context, w world) error {
	resources.SpareTime() // it keeps few columns, and a compacted file leaves no garbage
	o := newOperands(c, w)
	defer o.close()
	found, files, err := o.each(0)
	if err != nil {
		return err
	}
	results := make([]inspection, len(files))
	for i, file := range files {
		done := w.progress("reading")
		contents, err := dbfile.ReadFile(c.Context, file.Path, nil)
		done()
		if err != nil {
			return usageError("%v", err)
		}
		results[i] = describe(contents)
		if found.Searched {
			results[i].File = file.Name
		}
	}
	var document any = results[0]
	if found.Searched && len(o.wanted) == 0 {
		document = results
	}
	isDamaged := slices.ContainsFunc(results, func(i inspection) bool { return i.Damage != nil })
	return w.finish(c, document, !isDamaged, func() {
		for i, result := range results {
			if i > 0 {
				w.printf("\n")
			}
			result.print(w)
		}
	})
}

func describe(contents *dbfile.Contents) inspection {
	orNull := func(text string) *string {
		if text == "" {
			return nil
		}
		return &text
	}
	result := inspection{Format: orNull(string(contents.Format)), Lineage: orNull(string(contents.Lineage))}
	if contents.Database != nil {
		result.Database, result.SchemaVersion = &contents.Schema.Name, orNull(string(contents.Schema.Version))
		result.Rows = contents.Counts()
	}
	if m := contents.Membership; m != nil {
		result.Raft = &raftFile{m.Cluster, m.Server, m.Address, m.Index, "member", m.Servers}
		if m.Joining {
			result.Raft.State = "joining"
		} else if m.Left {
			result.Raft.State = "left"
		}
	}
	if !contents.Stamp.IsZero() {
		result.Stamp = new(contents.Stamp.String())
	}
	if contents.Damage != nil {
		result.Damage = new(contents.Damage.Error())
	} else {
		result.TornBytes = contents.Size - contents.Intact
	}
	return result
}

func (i inspection) print(w world) {
	if i.File != "" {
		w.printf("%-9s %s\n", "file", oneLine(i.File))
	}
	for _, line := range []struct {
		label string
		value *string
	}{
		{"database", i.Database}, {"schema", i.SchemaVersion}, {"format", i.Format},
		{"lineage", i.Lineage}, {"stamp", i.Stamp}, {"damage", i.Damage},
	} {
		if line.value == nil {
			line.value = new("none")
		}
		w.printf("%-9s %s\n", line.label, *line.value)
	}
	if r := i.Raft; r != nil {
		w.printf("%-9s %s: server %.4s at %s, cluster %.4s of %d members, index %d\n",
			"raft", r.State, r.Server, r.Address, r.Cluster, len(r.Members), r.Index)
	}
	if i.TornBytes > 0 {
		w.printf("%-9s %d bytes of an unfinished last record, as a crash leaves\n", "torn", i.TornBytes)
	}
	label := "rows"
	for _, table := range slices.Sorted(maps.Keys(i.Rows)) {
		if i.Rows[table] > 0 {
			w.printf("%-9s %7d %s\n", label, i.Rows[table], table)
			label = ""
		}
	}
	if label != "" {
		w.printf("%-9s none\n", label)
	}
}
