// Package sqldb reads Neutron's MariaDB or MySQL database. Only ovndb-ocf-remote has it.
package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/pattern"
)

const (
	// timeLimit bounds one reading, with its connection.
	timeLimit = 30 * time.Second
	// mostIDs is where reading by keys stops being cheaper than reading all.
	mostIDs = 2000
)

// Database is a neutron.Reader. Each reading goes by the files as they are then, and has a connection of its own.
// So a new password or a failover of the database needs no restart, and there is nothing to close.
type Database struct {
	files []string
	name  string
}

// Open checks Neutron's files, and does not yet connect.
func Open(setting neutron.Setting) (*Database, error) {
	d := &Database{files: setting.ConfigFiles}
	driver, err := d.driverConfig()
	if err != nil {
		return nil, err
	}
	d.name = nameOf(driver)
	return d, nil
}

// String names the database, its server and the account.
func (d *Database) String() string { return d.name }

func nameOf(driver *mysql.Config) string {
	name := fmt.Sprintf("%s at %s, as %s", driver.DBName, driver.Addr, driver.User)
	if driver.TLS != nil {
		name += ", with TLS"
	}
	return name
}

func (d *Database) driverConfig() (*mysql.Config, error) {
	c, err := readConfig(d.files)
	if err != nil {
		return nil, err
	}
	driver, err := c.driverConfig()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.file, err)
	}
	return driver, nil
}

// Read implements neutron.Reader.
func (d *Database) Read(ctx context.Context) (*neutron.Inventory, error) { return d.read(ctx, scope{}) }

// possibleID is what Neutron's columns can hold. The server refuses to compare them with some other text.
var possibleID = pattern.Lazy(`^[!-~]{1,36}$`)

// ReadSome implements neutron.Reader.
func (d *Database) ReadSome(ctx context.Context, ids []neutron.ID) (*neutron.Inventory, error) {
	keys := []any{""} // SQL has no empty list
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		if possibleID().MatchString(string(id)) {
			keys = append(keys, string(id))
		}
	}
	if len(keys) > mostIDs {
		keys = nil
	}
	return d.read(ctx, scope{keys: keys, withQoS: true})
}

func (d *Database) read(ctx context.Context, wanted scope) (*neutron.Inventory, error) {
	driver, err := d.driverConfig()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	began := time.Now()
	inv, err := readSnapshot(ctx, driver, wanted)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("no answer in %.0f s: %w", time.Since(began).Seconds(), ctx.Err())
	}
	if err != nil {
		return nil, fmt.Errorf("read Neutron's database %s: %w", nameOf(driver), err)
	}
	return inv, nil
}

var beginning = []string{"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ", "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY"}

func readSnapshot(ctx context.Context, driver *mysql.Config, wanted scope) (*neutron.Inventory, error) {
	connector, err := mysql.NewConnector(driver)
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(connector)
	defer db.Close()
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	// Closing the connection ends the transaction. The rollback of an sql.Tx would wait for the server with no limit.
	defer conn.Close()
	for _, statement := range beginning {
		if _, err := conn.ExecContext(ctx, statement); err != nil {
			return nil, err
		}
	}
	s := &snapshot{scope: wanted, conn: conn, inv: neutron.NewInventory()}
	err = s.readSchema(ctx)
	if err != nil {
		return nil, err
	}
	return s.inv, s.readAll(ctx)
}
