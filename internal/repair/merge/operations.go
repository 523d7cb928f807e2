package merge

import (
	"iter"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// Guards yields the operations that fail a transaction if a client has written, since the merge, what it depends on.
// They come first, where they look at the fewest rows.
func (r Result) Guards() iter.Seq[ovsdb.Operation] {
	return func(yield func(ovsdb.Operation) bool) {
		namesakes := map[string]map[ovsdb.Datum][]ovsdb.UUID{}
		for _, c := range r.Changes {
			var guard ovsdb.Operation
			if c.Kind == Insert {
				guard = r.againstNamesakes(c, namesakes)
			} else {
				guard = ovsdb.Require(c.Table, r.whereUnchanged(c), true)
			}
			if guard != nil && !yield(guard) {
				return
			}
		}
	}
}

func (r Result) whereUnchanged(c Change) ovsdb.Where {
	where := ovsdb.Is(c.ID.String())
	for _, edit := range c.Edits {
		switch name := edit.Column.Name; {
		case isWhole(c.Table, edit.Column):
			where = append(where, [3]any{name, "==", edit.Column.JSON(edit.From)})
		case edit.Column.IsMap() && edit.From != "":
			where = append(where, [3]any{name, "includes", edit.Column.JSON(edit.From)})
		}
	}
	for column, value := range c.Row.All() {
		if c.Kind == Delete && column.HasReferences() {
			where = append(where, [3]any{column.Name, "==", column.JSON(value)})
		}
	}
	return where
}

// againstNamesakes keeps a row from coming back beside one that has taken its name or address. An index does that by itself.
func (r Result) againstNamesakes(c Change, namesakes map[string]map[ovsdb.Datum][]ovsdb.UUID) ovsdb.Operation {
	schema, column := r.live.Schema.Tables[c.Table], "name"
	if c.Table == "NAT" {
		column = "external_ip"
	} else if !schema.IsRoot || len(schema.Indexes) > 0 {
		return nil
	}
	name := c.Row.Get(column)
	if name == "" {
		return nil
	}
	if namesakes[c.Table] == nil {
		namesakes[c.Table] = map[ovsdb.Datum][]ovsdb.UUID{}
		for id, other := range r.live.Rows(c.Table) {
			namesakes[c.Table][other.Get(column)] = append(namesakes[c.Table][other.Get(column)], id)
		}
	}
	where := ovsdb.Where{{column, "==", name.Text()}}
	for _, id := range namesakes[c.Table][name] {
		where = append(where, [3]any{"_uuid", "!=", ovsdb.Ref(id.String())})
	}
	return ovsdb.Require(c.Table, where, false)
}

// Operations yields those that carry the result out. They take more memory than the rows do, so they are made one by one.
// A row that comes back gets its old UUID, which needs OVS 2.13.
func (r Result) Operations() iter.Seq[ovsdb.Operation] {
	return func(yield func(ovsdb.Operation) bool) {
		for _, c := range r.Changes {
			for _, operation := range r.operationsFor(c) {
				if !yield(operation) {
					return
				}
			}
		}
	}
}

func (r Result) operationsFor(c Change) (operations []ovsdb.Operation) {
	where := ovsdb.Is(c.ID.String())
	switch {
	case c.Kind == Insert:
		return []ovsdb.Operation{ovsdb.InsertAs(c.Table, c.ID, c.Row.JSON())}
	case c.Kind == Delete && r.live.Schema.Tables[c.Table].IsRoot:
		// Any other goes when nothing holds it.
		return []ovsdb.Operation{ovsdb.Delete(c.Table, where)}
	}
	for _, edit := range c.Edits {
		if isWhole(c.Table, edit.Column) {
			operations = append(operations, ovsdb.Update(c.Table, where, ovsdb.Columns{edit.Column.Name: edit.Column.JSON(edit.To)}))
		} else {
			operations = append(operations, ovsdb.ReplaceElements(c.Table, where, edit.Column, edit.From, edit.To))
		}
	}
	return operations
}
