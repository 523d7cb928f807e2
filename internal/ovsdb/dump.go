package ovsdb

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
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
	db, tables := newDatabase(schema, keep), sortedKeys(schema.Tables)
	var selects []Operation
	for _, table := range tables {
		columns := []string{"_uuid"}
		for name, f := range db.tables[table].fields {
			f.kept = f.kept || f.HasReferences()
			if f.kept {
				columns = append(columns, name)
			}
		}
		selects = append(selects, Select(table, columns...))
	}
	return db, c.selectInto(ctx, db, selects)
}

// DumpRows is Dump of the rows that some differences name, as far as the server has them.
func (c *Conn) DumpRows(ctx context.Context, database string, rows []Difference) (*Database, error) {
	schema, err := c.Schema(ctx, database)
	if err != nil {
		return nil, err
	}
	var selects []Operation
	isAsked := map[UUID]bool{}
	for _, d := range rows {
		table := schema.Tables[d.Table]
		if table == nil || isAsked[d.ID] {
			continue
		}
		isAsked[d.ID] = true
		one := Select(d.Table, append(sortedKeys(table.Columns), "_uuid")...)
		one["where"] = Is(d.ID.String())
		selects = append(selects, one)
	}
	db := NewDatabase(schema)
	return db, c.selectInto(ctx, db, selects)
}

// selectInto adds the rows that some selects give, in one transaction.
func (c *Conn) selectInto(ctx context.Context, db *Database, selects []Operation) error {
	params := []any{db.Schema.Name}
	for _, operation := range selects {
		params = append(params, operation)
	}
	r := &selectsReader{txn: newTransaction(db), db: db, selects: selects}
	if err := c.callForEach(ctx, "transact", params, r.readResult); err != nil {
		return err
	}
	if r.fault == nil && r.results != len(selects) {
		return fmt.Errorf("dump: %d results for %d selects", r.results, len(selects))
	}
	return r.fault
}

// selectsReader adds each row as it arrives. The text of a whole reply would take more memory than the rows do.
type selectsReader struct {
	txn     *transaction
	db      *Database
	selects []Operation
	results int
	// fault is the first. The rest of the reply is still read, so that the connection stays of use.
	fault error
}

func (r *selectsReader) readResult(dec *jsontext.Decoder) error {
	result := struct {
		Rows  *selectsReader `json:"rows"`
		Error string         `json:"error"`
	}{Rows: r}
	err := json.UnmarshalDecode(dec, &result)
	if r.fault == nil && result.Error != "" {
		r.fault = ServerError(result.Error)
	}
	r.results++
	return err
}

// UnmarshalJSONFrom reads the rows of one result.
func (r *selectsReader) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	return forEachElement(dec, r.readRow)
}

func (r *selectsReader) readRow(dec *jsontext.Decoder) error {
	row, err := dec.ReadValue()
	if err != nil || r.fault != nil || r.results >= len(r.selects) {
		return err
	}
	table, _ := r.selects[r.results]["table"].(string)
	if err := r.txn.selectedRow(r.db.tables[table], row); err != nil {
		r.fault = fmt.Errorf("dump %s: %w", table, err)
	}
	return nil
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
		} else {
			t.read(&Type{Key: Base{Kind: KindUUID}})
			if t.err == nil {
				id, _ = parseUUID(t.datum().Text()) // read has checked it
			}
		}
	}
	table.rows.put(id, row)
	return t.err
}

// ParseRow reads what Row.JSON wrote.
func (s *Schema) ParseRow(table string, text jsontext.Value) (Row, error) {
	db := NewDatabase(s)
	if db.tables[table] == nil {
		return nil, fmt.Errorf("the schema has no table %.60q", table)
	}
	err := newTransaction(db).selectedRow(db.tables[table], text)
	row, _ := db.Row(table, UUID{})
	return row, err
}
