// Package neutrontest stands in for Neutron in tests: a real MariaDB with its tables, tenants' work on that and on NB,
// and a Reader in memory.
package neutrontest

import (
	"database/sql"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

//go:embed schema.sql
var schema string

// Password is that of the account "reader", which can only SELECT. No output may have it.
const Password = "Tr0ub4dor-secret"

// Server is a MariaDB with the database "neutron", until the test ends.
type Server struct {
	Socket string
	// ConfigFile is a neutron.conf for the account "reader".
	ConfigFile string
	// DB may write.
	DB *sql.DB

	t       testing.TB
	process *exec.Cmd
}

// Start starts one on a private socket. It has no TCP port unless some options of mariadbd's give it one.
func Start(t testing.TB, options ...string) *Server {
	t.Helper()
	testenv.Need(t, "mariadbd", "mariadb-install-db")
	account, err := user.Current()
	require.NoError(t, err)
	dir := testenv.Dir(t)
	s := &Server{Socket: filepath.Join(dir, "sql.sock"), ConfigFile: filepath.Join(dir, "neutron.conf"), t: t}
	common := []string{
		"--no-defaults", "--datadir=" + filepath.Join(dir, "data"), "--tmpdir=" + dir, "--user=" + account.Username,
		"--innodb-log-file-size=8M", "--innodb-flush-method=nosync", "--innodb-flush-log-at-trx-commit=0", "--debug-no-sync",
	}
	testenv.Run(t, "mariadb-install-db", append(common, "--auth-root-authentication-method=normal", "--skip-test-db")...)
	log := filepath.Join(dir, "log")
	common = append(common, "--socket="+s.Socket, "--log-error="+log, "--skip-networking", "--skip-name-resolve")
	s.process = exec.Command("mariadbd", append(common, options...)...)
	require.NoError(t, s.process.Start())
	t.Cleanup(s.Kill)

	first := s.connect("")
	for deadline := time.Now().Add(2 * time.Minute); first.Ping() != nil; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("MariaDB does not answer:\n%s", testenv.ReadFile(t, log))
		}
	}
	_, err = first.Exec("CREATE DATABASE neutron CHARACTER SET utf8mb3")
	require.NoError(t, err)
	s.DB = s.connect("neutron")
	s.Exec(schema)
	s.Exec("CREATE USER reader IDENTIFIED BY ?; GRANT SELECT ON neutron.* TO reader", Password)
	const config = "[database]\nconnection = mysql+pymysql://reader:%s@/neutron?unix_socket=%s\n"
	testenv.WriteFile(t, s.ConfigFile, fmt.Sprintf(config, Password, s.Socket))
	return s
}

func (s *Server) connect(database string) *sql.DB {
	config := mysql.NewConfig()
	config.User, config.Net, config.Addr, config.DBName = "root", "unix", s.Socket, database
	config.MultiStatements, config.InterpolateParams, config.Logger = true, true, &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	require.NoError(s.t, err)
	db := sql.OpenDB(connector)
	s.t.Cleanup(func() { db.Close() })
	return db
}

// Setting is that of a host which is connected to it.
func (s *Server) Setting() neutron.Setting {
	return neutron.Setting{ConfigFiles: []string{s.ConfigFile}, Mends: true}
}

// Exec runs some statements.
func (s *Server) Exec(statements string, arguments ...any) {
	s.t.Helper()
	_, err := s.DB.Exec(statements, arguments...)
	require.NoError(s.t, err)
}

// Freeze has it take connections and answer none, until thaw is called.
func (s *Server) Freeze() (thaw func()) {
	signal := func(which os.Signal) { require.NoError(s.t, s.process.Process.Signal(which)) }
	signal(syscall.SIGSTOP)
	return func() { signal(syscall.SIGCONT) }
}

// Kill ends it.
func (s *Server) Kill() {
	_ = s.process.Process.Kill() // it may have been killed before
	_ = s.process.Wait()
}

func (s *Server) tables() (names []string) {
	rows, err := s.DB.Query("SHOW TABLES")
	require.NoError(s.t, err)
	defer rows.Close()
	for rows.Next() {
		var name string
		require.NoError(s.t, rows.Scan(&name))
		names = append(names, name)
	}
	require.NoError(s.t, rows.Err())
	return names
}

// Blank deletes every row.
func (s *Server) Blank() {
	for _, table := range s.tables() {
		s.Exec("DELETE FROM " + table)
	}
}

// Backup copies every table, and returns what puts that copy back. A later backup replaces it.
func (s *Server) Backup() (restore func()) {
	s.Exec("CREATE OR REPLACE DATABASE saved")
	for _, table := range s.tables() {
		s.Exec(fmt.Sprintf("CREATE TABLE saved.%[1]s AS SELECT * FROM %[1]s", table))
	}
	return func() {
		statements := "SET foreign_key_checks = 0; BEGIN;"
		for _, table := range s.tables() {
			statements += fmt.Sprintf("DELETE FROM %[1]s; INSERT INTO %[1]s SELECT * FROM saved.%[1]s;", table)
		}
		s.Exec(statements + "COMMIT; SET foreign_key_checks = 1")
	}
}
