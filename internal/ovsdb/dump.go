package ovsdb

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
)

// Databases lists the databases that the server has open.
func (c *Conn) Databases(ctx context.Context) (names []string, err error) {
	err = c.call(ctx, "list_dbs", []string{}, &names)
	return names, err
}

// Dump reads every row of a database, in one transaction.
func (c *Conn) Dump(ctx context.Context, database string) (*Database, error) {
	return c.DumpOf(ctx, database, KeepAll)
}

// DumpOf is Dump of the chosen columns, and of those that references and indexes need.
func (c *Conn) DumpOf(ctx context.Context, database string, keep func(table, column string) bool) (*Database, error) {
	schema, err := c.Schema(ctx, database)
	if err != nil {
		return nil, err
	}
	db, tables, params := newDatabase(schema, keep), sortedKeys(schema.Tables), []any{database}
	for _, table := range tables {
		columns := []string{"_uuid"}
		for name, f := range db.tables[table].fields {
			if f.kept = f.kept || f.HasReferences(); f.kept {
				columns = append(columns, name)
			}
		}
		params = append(params, Select(table, columns...))
	}
	var results []struct {
		Rows  []jsontext.Value `json:"rows"`
		Error string           `json:"error"`
	}
	if err := c.call(ctx, "transact", params, &results); err != nil {
		return nil, err
	}
	if len(results) != len(tables) {
		return nil, fmt.Errorf("dump: %d results for %d tables", len(results), len(tables))
	}
	txn := newTransaction(db)
	for i, result := range results {
		if result.Error != "" {
			return nil, ServerError(result.Error)
		}
		for _, row := range result.Rows {
			if err := txn.selectedRow(db.tables[tables[i]], row); err != nil {
				return nil, fmt.Errorf("dump %s: %w", tables[i], err)
			}
		}
	}
	return db, nil
}

// selectedRow adds a row as "select" gives it, with its UUID among its columns.
func (t *transaction) selectedRow(table *Table, text jsontext.Value) error {
	var id UUID
	var row Row
	t.reset(bytes.NewReader(text))
	for t.expect('{'); t.more('}'); {
		if name := t.key(); table.fields[string(name)] != nil {
			row = t.writeColumn(row, table.fields[string(name)], table.fields[string(name)].kept, false)
		} else if string(name) != "_uuid" {
			t.fail(errors.New("a row has a column that was not asked for"))
		} else if t.read(&Type{Key: Base{Kind: KindUUID}}); t.err == nil {
			id, _ = parseUUID(t.datum().Text()) // read has checked it
		}
	}
	table.rows.put(id, row)
	return t.err
}
