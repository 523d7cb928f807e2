package ovsdb

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// NewCluster describes a new cluster of one.
type NewCluster struct {
	Address string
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
	server := randomUUID().String()
	members := map[string]any{
		"name": db.Schema.Name, "cluster_id": randomUUID().String(), "server_id": server, "local_address": f.Address,
		"prev_term": 1, "prev_index": f.Index, "prev_eid": randomUUID().String(), "prev_servers": map[string]string{server: f.Address},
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
		if err = errors.Join(json.Unmarshal(text, &table, lenient), json.Unmarshal(table["columns"], &columns, lenient)); err != nil {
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
