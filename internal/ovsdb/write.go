package ovsdb

import (
	"bufio"
	"cmp"
	"crypto/sha1"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Write writes the database as a compacted standalone file that every OVS
// reads. The database must have been read with KeepAll.
func (db *Database) Write(w io.Writer) error { return db.WriteAs(w, db.Schema) }

// WriteAs is Write in another schema, which the database Fits. A column that
// was never set takes that schema's default, as it does with ovsdb-tool.
func (db *Database) WriteAs(w io.Writer, schema *Schema) error {
	out := bufio.NewWriterSize(w, bufferSize)
	err := writeRecord(out, "JSON", func(w io.Writer) error {
		_, err := fmt.Fprintf(w, "%s\n", schema.JSON())
		return err
	})
	if err == nil && !db.IsEmpty() {
		err = writeRecord(out, "JSON", func(w io.Writer) error { return db.writeRows(w, "\n") })
	}
	if err != nil {
		return err
	}
	return out.Flush()
}

// writeRecord runs body twice, once to learn the header, so that no record has
// to fit in memory.
func writeRecord(w io.Writer, magic string, body func(io.Writer) error) error {
	hash, length := sha1.New(), byteCounter(0)
	if err := body(io.MultiWriter(hash, &length)); err != nil {
		return err
	}
	if _, err := fmt.Fprintf(w, "OVSDB %s %d %x\n", magic, length, hash.Sum(nil)); err != nil {
		return err
	}
	return body(w)
}

type byteCounter int64

func (c *byteCounter) Write(p []byte) (int, error) {
	*c += byteCounter(len(p))
	return len(p), nil
}

func (db *Database) writeRows(w io.Writer, suffix string) error {
	text := []byte{'{'}
	for _, name := range sortedKeys(db.tables) {
		table := db.tables[name]
		if table.rows.len == 0 {
			continue
		}
		text = append(appendName(text, name), '{')
		for id, row := range table.rows.all {
			if len(text) > bufferSize {
				if _, err := w.Write(text); err != nil {
					return err
				}
				text = text[:0]
			}
			text = append(id.appendText(append(text, '"')), `":{`...)
			for _, c := range row {
				text = append(c.value.appendJSON(appendName(text, c.field.Name), &c.field.Type), ',')
			}
			text = append(trimComma(text), "},"...)
		}
		text = append(trimComma(text), "},"...)
	}
	_, err := w.Write(append(trimComma(text), "}"+suffix...))
	return err
}

func appendName(dst []byte, name string) []byte {
	dst, _ = jsontext.AppendQuote(dst, name) // it mends invalid UTF-8
	return append(dst, ':')
}

// NewCluster describes a new cluster of one.
type NewCluster struct {
	// ID is the cluster's, and Address its member's.
	ID, Address string
	// Index is where its log begins.
	Index uint64
	// ElectionTimer is in milliseconds, or 0 for the default. OVS before 2.12 refuses any other.
	ElectionTimer uint64
}

// WriteNewCluster writes the database as the file of a new cluster's only member.
// It must have been read with KeepAll. "ovsdb-tool create-cluster" cannot choose the index.
func (db *Database) WriteNewCluster(w io.Writer, f NewCluster) error {
	schema, err := db.Schema.withoutEphemeral()
	if err != nil {
		return err
	}
	server := RandomUUID().String()
	members := map[string]any{
		"name": db.Schema.Name, "cluster_id": cmp.Or(f.ID, RandomUUID().String()), "server_id": server, "local_address": f.Address,
		"prev_term": 1, "prev_index": f.Index, "prev_eid": RandomUUID().String(), "prev_servers": map[string]string{server: f.Address},
	}
	if f.ElectionTimer > 0 {
		members["prev_election_timer"] = f.ElectionTimer
	}
	header, err := json.Marshal(members, json.Deterministic(true))
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(w, bufferSize)
	err = writeRecord(out, "CLUSTER", func(w io.Writer) error {
		if _, err := fmt.Fprintf(w, `%s,"prev_data":[%s,`, header[:len(header)-1], schema); err != nil {
			return err
		}
		return db.writeRows(w, "]}\n")
	})
	if err != nil {
		return err
	}
	return out.Flush()
}

// withoutEphemeral returns the schema's JSON as a cluster needs it: there, every column is stored.
func (s *Schema) withoutEphemeral() ([]byte, error) {
	var whole, tables map[string]jsontext.Value
	var columns map[string]map[string]jsontext.Value
	err := json.Unmarshal(s.text, &whole, lenient)
	if err == nil {
		err = json.Unmarshal(whole["tables"], &tables, lenient)
	}
	for name, text := range tables {
		var table map[string]jsontext.Value
		clear(columns)
		tableErr := json.Unmarshal(text, &table, lenient)
		columnsErr := json.Unmarshal(table["columns"], &columns, lenient)
		if err = errors.Join(tableErr, columnsErr); err != nil {
			return nil, err
		}
		for _, column := range columns {
			delete(column, "ephemeral")
		}
		table["columns"] = mustEncode(columns)
		tables[name] = mustEncode(table)
	}
	if err != nil {
		return nil, err
	}
	whole["tables"] = mustEncode(tables)
	return mustEncode(whole), nil
}

func mustEncode(value any) jsontext.Value {
	text, err := json.Marshal(value, lenient, json.Deterministic(true))
	if err != nil {
		panic(err) // it came from JSON
	}
	return text
}

// WriteJoin writes the file of a server that is to join one cluster and no other, as "ovsdb-tool join-cluster" does.
func WriteJoin(w io.Writer, database, cluster, address string, remotes []string) error {
	header := mustEncode(map[string]any{
		"name": database, "cluster_id": cluster, "server_id": RandomUUID().String(), "local_address": address, "remote_addresses": remotes,
	})
	return writeRecord(w, "CLUSTER", func(w io.Writer) error {
		_, err := fmt.Fprintf(w, "%s\n", header)
		return err
	})
}
