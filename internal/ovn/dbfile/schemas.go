package dbfile

import (
	"fmt"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

func isUpgrade(from, to *ovsdb.Schema) bool {
	return to != nil && from.Version.Compare(to.Version) <= 0 && !from.Equal(to)
}

func (p *part) judgeSchema(db ovn.DB, installed *ovsdb.Schema) {
	p.outdated = isUpgrade(p.Schema, installed)
	if p.outdated {
		if err := p.Fits(installed); err != nil {
			p.schemaFault = fmt.Sprintf("%v cannot go from schema %s to %s: %.300v", db, p.Schema.Version, installed.Version, err)
		}
		return
	}
	if p.Schema.Equal(installed) {
		return
	}
	p.schemaNewer = fmt.Sprintf("%v has schema %s, newer than the installed %s", db, p.Schema.Version, installed.Version)
	// SB's unknown tables are northd's own output, and nobody misses them.
	if ignored := p.TablesUnknownTo(installed); db == ovn.NB && len(ignored) > 0 {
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

// HasSchema reports whether a file has exactly that schema.
func (f Files) HasSchema(db ovn.DB, want *ovsdb.Schema) bool {
	schema, err := SchemaAt(f.Path(db))
	return err == nil && schema.Equal(want)
}

// SchemaAt reads the schema of a standalone file.
func SchemaAt(path string) (*ovsdb.Schema, error) {
	file, info, err := ovsdb.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ovsdb.SchemaOf(file, info.Size())
}

// IsDatabase reports whether a file begins as a database does.
func IsDatabase(path string) bool {
	_, err := SchemaAt(path)
	return err == nil || ovsdb.IsClustered(path)
}
