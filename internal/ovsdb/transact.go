package ovsdb

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Operation is one step of a transaction (RFC 7047, section 5.2).
type Operation map[string]any

// Columns maps column names to strings, numbers, or what Ref, Named and Map return.
type Columns map[string]any

// Where is a list of conditions. An empty one matches every row.
type Where [][3]any

// Is matches the row with that UUID.
func Is(id string) Where { return Where{{"_uuid", "==", Ref(id)}} }

// Ref is a reference to an existing row.
func Ref(id string) [2]string { return [2]string{"uuid", id} }

// Named is a reference to a row that the same transaction inserts.
func Named(name string) [2]string { return [2]string{"named-uuid", name} }

// Map is a map with one key.
func Map(key, value string) [2]any { return [2]any{"map", [][2]string{{key, value}}} }

// Select reads columns. The server merges equal results, so ask for "_uuid" to count.
func Select(table string, columns ...string) Operation {
	return Operation{"op": "select", "table": table, "where": Where{}, "columns": columns}
}

// Insert adds a row that later operations can refer to by name.
func Insert(table, name string, row Columns) Operation {
	return Operation{"op": "insert", "table": table, "uuid-name": name, "row": row}
}

// InsertAs adds a row with a chosen UUID, which needs OVS 2.13.
func InsertAs(table string, id UUID, row jsontext.Value) Operation {
	return Operation{"op": "insert", "table": table, "uuid": id.String(), "row": row}
}

// Require fails the transaction unless some row matches, or with exists false, unless none does.
func Require(table string, where Where, exists bool) Operation {
	until := "=="
	if exists {
		until = "!="
	}
	return Operation{
		"op": "wait", "table": table, "where": where, "timeout": 0,
		"columns": []string{"_uuid"}, "until": until, "rows": []Columns{},
	}
}

// ReplaceElements removes some elements of a set or a map, and adds others.
func ReplaceElements(table string, where Where, column *Column, removed, added Datum) Operation {
	deletion, insertion := [3]any{column.Name, "delete", column.JSON(removed)}, [3]any{column.Name, "insert", column.JSON(added)}
	// The server counts the elements after each mutation, so a set that may not be empty gets the new ones first.
	if column.Type.Min > 0 && !column.IsMap() {
		return mutate(table, where, insertion, deletion)
	}
	return mutate(table, where, deletion, insertion)
}

// Update sets columns.
func Update(table string, where Where, row Columns) Operation {
	return Operation{"op": "update", "table": table, "where": where, "row": row}
}

// Delete removes rows.
func Delete(table string, where Where) Operation {
	return Operation{"op": "delete", "table": table, "where": where}
}

// AddRef adds a reference to a set.
func AddRef(table string, where Where, column string, ref [2]string) Operation {
	return mutate(table, where, [3]any{column, "insert", ref})
}

// RemoveRef removes a reference from a set.
func RemoveRef(table string, where Where, column string, ref [2]string) Operation {
	return mutate(table, where, [3]any{column, "delete", ref})
}

// SetKey sets one key of a map and leaves the others alone.
func SetKey(table string, where Where, column, key, value string) Operation {
	return mutate(table, where, [3]any{column, "delete", key}, [3]any{column, "insert", Map(key, value)})
}

// AddKey sets one key of a map, unless it has a value already.
func AddKey(table string, where Where, column, key, value string) Operation {
	return mutate(table, where, [3]any{column, "insert", Map(key, value)})
}

// RemoveKey removes one key of a map, if it has that value.
func RemoveKey(table string, where Where, column, key, value string) Operation {
	return mutate(table, where, [3]any{column, "delete", Map(key, value)})
}

func mutate(table string, where Where, mutations ...[3]any) Operation {
	return Operation{"op": "mutate", "table": table, "where": where, "mutations": mutations}
}

// Comment is written to the file with the transaction.
func Comment(text string) Operation { return Operation{"op": "comment", "comment": text} }

// Durable makes the server fsync the transaction before it answers.
func Durable() Operation { return Operation{"op": "commit", "durable": true} }

// Result is the outcome of one operation.
type Result struct {
	Rows    []map[string]Datum `json:"rows"`
	Count   int                `json:"count"`
	Error   string             `json:"error"`
	Details string             `json:"details"`
}

// Transact runs a transaction and returns a result for each operation.
func (c *Conn) Transact(ctx context.Context, database string, operations ...Operation) ([]Result, error) {
	return c.TransactAll(ctx, database, slices.Values(operations))
}

// TransactAll is Transact for more operations than should be in memory at once.
func (c *Conn) TransactAll(ctx context.Context, database string, operations iter.Seq[Operation]) ([]Result, error) {
	count := 0
	reply, err := c.stream(ctx, "transact", func(w io.Writer) error {
		enc := jsontext.NewEncoder(w)
		if err := enc.WriteToken(jsontext.BeginArray); err != nil {
			return err
		}
		if err := enc.WriteToken(jsontext.String(database)); err != nil {
			return err
		}
		for operation := range operations {
			count++
			if err := json.MarshalEncode(enc, operation); err != nil {
				return err
			}
		}
		return enc.WriteToken(jsontext.EndArray)
	})
	if err != nil {
		return nil, err
	}
	results := make([]Result, 0, count)
	if err := json.Unmarshal(reply, &results, lenient); err != nil {
		return nil, err
	}
	for _, result := range results {
		if result.Error != "" {
			return nil, ServerError(result.Error + ": " + result.Details)
		}
	}
	if len(results) < count {
		return nil, fmt.Errorf("transact: %d results for %d operations", len(results), count)
	}
	return results[:count], nil
}

// UnmarshalJSON reads a value of a reply, where no schema is at hand.
func (d *Datum) UnmarshalJSON(text []byte) error {
	p := datumParser{scanner: scanner{buf: text}}
	if p.peek() != '[' {
		p.anyAtom('\n')
	} else if tag := string(p.tag()); tag == "uuid" {
		p.uuid('\n')
	} else {
		p.expect(',')
		for p.expect('['); p.more(']'); {
			if tag == "map" {
				p.expect('[')
				p.anyAtom('\t')
				p.expect(',')
			}
			p.anyAtom('\n')
			if tag == "map" {
				p.expect(']')
			}
		}
	}
	*d = p.datum()
	return p.err
}

func (p *datumParser) anyAtom(end byte) {
	switch p.peek() {
	case '[':
		p.atom(&Base{Kind: KindUUID}, end)
	case '"':
		p.atom(&Base{Kind: KindString}, end)
	default:
		p.lines = append(append(p.lines, p.literal()...), end)
	}
}

// IsRefusal reports whether a server has answered with an error, as opposed to not answering.
func IsRefusal(err error) bool { return errors.As(err, new(ServerError)) }

// DropKey removes one key of a map, whatever its value.
func DropKey(table string, where Where, column, key string) Operation {
	return mutate(table, where, [3]any{column, "delete", key})
}

// IsWritable reports whether the server takes writes. A backup refuses a delete even if it matches no row.
func (c *Conn) IsWritable(ctx context.Context, database, table string) (bool, error) {
	_, err := c.Transact(ctx, database, Delete(table, Is(UUID{}.String())))
	if IsRefusal(err) {
		return false, nil
	}
	return err == nil, err
}

// TakesUUIDs reports whether a writable server lets an insert choose the row's UUID. It changes nothing.
func (c *Conn) TakesUUIDs(ctx context.Context, database, table string) (bool, error) {
	var results []Result
	err := c.call(ctx, "transact", []any{database, InsertAs(table, RandomUUID(), jsontext.Value("{}")), Operation{"op": "abort"}}, &results)
	return len(results) > 0 && results[0].Error == "", err
}
