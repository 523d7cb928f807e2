package main

import (
	"maps"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
)

func inspectCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "inspect", ArgsUsage: "FILE",
		Usage: "say what a database file holds, verifying every checksum",
		Description: "It takes no lock, so the file may be in use. Exits 0 if the file is sound, 1 if it is\n" +
			"damaged, and 2 if it cannot be opened.\n\n" +
			"Example: ovndb-ocf inspect /var/lib/ovn/ovnnb_db.db",
		Flags:  []cli.Flag{jsonFlag()},
		Action: func(c *cli.Context) error { return inspect(c, w) },
	}
}

// inspection has null for what a file lacks.
type inspection struct {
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
	if c.NArg() != 1 {
		return usageError("inspect takes one FILE; see: ovndb-ocf inspect --help")
	}
	done := w.progress("reading")
	contents, err := ovn.ReadFile(c.Context, c.Args().First(), nil)
	if done(); err != nil {
		return usageError("%v", err)
	}
	result := describe(contents)
	if c.Bool("json") {
		err = w.printJSON(result)
	} else {
		result.print(w)
	}
	if err == nil && result.Damage != nil {
		return cli.Exit("", exitFailure)
	}
	return err
}

func describe(contents *ovn.Contents) inspection {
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
		w.printf("%-9s %s: server %.4s at %s, cluster %.4s of %d members, index %d\n", "raft", r.State, r.Server, r.Address, r.Cluster, len(r.Members), r.Index)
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
