package sqldb

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron"
)

// snapshot is one transaction.
type snapshot struct {
	scope
	conn    *sql.Conn
	columns map[string][]string
	inv     *neutron.Inventory
}

// scope is what a reading takes.
type scope struct {
	// keys are the IDs to read, or nil for all.
	keys []any
	// withQoS is for judging deletions. A comparison of the whole leaves QoS out.
	withQoS bool
}

// row has "" for NULL.
type row []string

func (r row) id(i int) neutron.ID { return neutron.ID(r[i]) }

func (r row) isTrue(i int) bool { return r[i] == "1" }

func (r row) number(i, otherwise int) int {
	n, err := strconv.Atoi(r[i])
	if err != nil {
		return otherwise
	}
	return n
}

// seconds takes an unknown time for long ago.
func (r row) seconds(i int) time.Duration { return time.Duration(r.number(i, 1<<30)) * time.Second }

// each visits a query's rows. The next row overwrites the last.
func (s *snapshot) each(ctx context.Context, query string, arguments []any, visit func(row)) error {
	rows, err := s.conn.QueryContext(ctx, query, arguments...)
	if err != nil {
		return err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return err
	}
	values, targets, texts := make([]sql.NullString, len(names)), make([]any, len(names)), make(row, len(names))
	for i := range values {
		targets[i] = &values[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		for i, value := range values {
			texts[i] = value.String
		}
		visit(texts)
	}
	return rows.Err()
}

// query is one question to Neutron's tables.
type query struct {
	// text ends in a WHERE clause. If only some IDs are read, it is asked once for each of the keys, which are indexed columns.
	text string
	keys []string
	add  func(*neutron.Inventory, row)
}

func (s *snapshot) readAll(ctx context.Context) error {
	err := s.each(ctx, "SELECT NOT EXISTS (SELECT 1 FROM networks)", nil, func(r row) { s.inv.IsBlank = r.isTrue(0) })
	if err != nil {
		return err
	}
	for _, q := range s.queries() {
		if err := s.ask(ctx, q); err != nil {
			return err
		}
	}
	return nil
}

func (s *snapshot) ask(ctx context.Context, q query) error {
	add := func(r row) { q.add(s.inv, r) }
	if s.keys == nil {
		return s.each(ctx, q.text, nil, add)
	}
	for _, key := range q.keys {
		text := fmt.Sprintf("%s AND %s IN (?%s)", q.text, key, strings.Repeat(", ?", len(s.keys)-1))
		if err := s.each(ctx, text, s.keys, add); err != nil {
			return err
		}
	}
	return nil
}
