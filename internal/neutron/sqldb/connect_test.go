package sqldb_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron"
	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron/neutrontest"
	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron/sqldb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

// connect reads with some files' contents.
func connect(t *testing.T, files ...string) error {
	var setting neutron.Setting
	for _, text := range files {
		setting.ConfigFiles = append(setting.ConfigFiles, testenv.WriteFile(t, filepath.Join(t.TempDir(), "neutron.conf"), text))
	}
	return read(t.Context(), setting)
}

func read(ctx context.Context, setting neutron.Setting) error {
	database, err := sqldb.Open(setting)
	if err == nil {
		_, err = database.Read(ctx)
	}
	return err
}

func withURL(url string) string { return "[database]\nconnection = mysql+pymysql://" + url + "\n" }

// certificate makes one for 127.0.0.1 that is its own authority.
func certificate(t *testing.T, path string) string {
	testenv.Need(t, "openssl")
	testenv.Run(t, "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "2",
		"-subj", "/CN="+filepath.Base(path), "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", path+".key", "-out", path)
	return path
}

func TestConnectionIsTakenAsDeploymentsWriteIt(t *testing.T) {
	t.Parallel()
	dir, port := testenv.Dir(t), testenv.FreePort(t)
	own, client := certificate(t, dir+"/server"), certificate(t, dir+"/client")
	addresses := "127.0.0.1,127.0.0.2"
	listener, noIPv6 := net.Listen("tcp", "[::1]:0")
	if noIPv6 == nil {
		addresses += ",::1"
		listener.Close()
	}
	server := neutrontest.Start(t, "--skip-networking=0", "--bind-address="+addresses, fmt.Sprint("--port=", port),
		"--ssl-cert="+own, "--ssl-key="+own+".key", "--ssl-ca="+client)
	const odd = `Tr0ub?/#@/%z :$x;'"+`
	for account, requirement := range map[string]string{"odd": "NONE", "tls": "SSL", "x509": "X509", "bound@127.0.0.3": "NONE"} {
		account = "'" + strings.ReplaceAll(account, "@", "'@'") + "'"
		password := neutrontest.Password
		if account == "'odd'" {
			password = odd
		}
		server.Exec(fmt.Sprintf("GRANT SELECT ON neutron.* TO %s IDENTIFIED BY ? REQUIRE %s", account, requirement), password)
	}
	// TripleO keeps the container's files under a directory of the host.
	for _, inside := range []string{"neutron", "my.cnf.d"} {
		require.NoError(t, os.MkdirAll(filepath.Join(dir, "etc", inside), 0o700))
	}
	testenv.WriteFile(t, dir+"/etc/my.cnf.d/tripleo.cnf", "[tripleo]\nbind-address=127.0.0.3\nssl=1\nssl-ca="+own+"\n")
	testenv.WriteFile(t, dir+"/my.cnf", "!includedir /x\n[client]\nno-beep\nuser = reader\npassword = \""+neutrontest.Password+"\"\n"+
		"socket = "+server.Socket+"\n")
	expand := strings.NewReplacer(
		"PW", neutrontest.Password, "HOST", fmt.Sprint("127.0.0.1:", port), "PORT", fmt.Sprint(port), "DIR", dir, "SOCKET", server.Socket,
	).Replace

	for name, c := range map[string]struct{ text, refusal string }{
		"TCP":              {withURL("reader:PW@HOST/neutron?charset=utf8&plugin=dbcounter"), ""},
		"a unix socket":    {withURL("reader:PW@localhost/neutron?unix_socket=SOCKET"), ""},
		"an option file":   {withURL("/neutron?read_default_file=DIR/my.cnf"), ""},
		"no option file":   {withURL("reader:PW@HOST/neutron?read_default_file=DIR/absent"), ""},
		"escapes":          {withURL("odd:Tr0ub%3F%2F%23%40%2F%25z%20%3A%24x%3B%27%22%2B@HOST/neutron"), ""},
		"no escapes":       {withURL("odd:" + strings.Replace(odd, "$", "$$", 1) + "@HOST/neutron"), ""},
		"a backslash":      {withURL("odd:" + strings.Replace(odd, "$", `\$`, 1) + "@HOST/neutron"), ""},
		"a bare dollar":    {withURL("odd:" + odd + "@HOST/neutron"), `write \$\$`},
		"a doubtful @":     {withURL("reader:PW@HOST/x?y@HOST/neutron"), `write that as %40`},
		"references":       {"[DEFAULT]\nat = HOST\n[vault]\nword = PW\n" + withURL("reader:${vault.word}@$at/neutron"), ""},
		"a loop":           {"[DEFAULT]\nat = $at\n" + withURL("reader:PW@$at/neutron"), `refers to an option`},
		"quotes, BOM, CR":  {"\ufeff[DATABASE]\r\n; note\r\nconnection: 'mysql://reader:PW@HOST/neutron'\r\n", ""},
		"set twice":        {withURL("reader:wrong@HOST/neutron") + withURL("reader:PW@HOST/neutron"), ""},
		"an older name":    {"[DEFAULT]\nsql_connection = mysql://reader:PW@HOST/neutron", ""},
		"TLS":              {withURL("tls:PW@HOST/neutron?ssl_ca=DIR/server"), ""},
		"TLS, a directory": {withURL("tls:PW@HOST/neutron") + "connection_parameters = ssl_capath=DIR", ""},
		"TLS, a client":    {withURL("x509:PW@HOST/neutron?ssl_ca=DIR/server&ssl_cert=DIR/client&ssl_key=DIR/client.key"), ""},
		"TLS, any name":    {withURL("tls:PW@127.0.0.2:PORT/neutron?ssl_ca=DIR/server&ssl_check_hostname=False"), ""},
		"TLS, wrong name":  {withURL("tls:PW@127.0.0.2:PORT/neutron?ssl_ca=DIR/server"), `not 127.0.0.2`},
		"TLS, a stranger":  {withURL("tls:PW@HOST/neutron?ssl_ca=DIR/client&ssl_check_hostname=false"), `unknown authority`},
		"TLS, no CA":       {withURL("tls:PW@HOST/neutron?ssl_ca=DIR/my.cnf"), `no certificate`},
		"no TLS":           {withURL("tls:PW@HOST/neutron"), `Access denied`},
		"wrong password":   {withURL("reader:PW2@HOST/neutron"), `Access denied`},
		"no host":          {withURL("reader:PW/neutron"), `not of the form`},
		"no database":      {withURL("reader:PW@HOST/"), `names no database`},
		"a wrong port":     {withURL("reader:PW@127.0.0.1:99999/neutron"), `port`},
		"no scheme":        {"[database]\nconnection = reader:PW@HOST/neutron", `not of the form`},
		"another kind":     {"[database]\nconnection = postgresql://reader:PW@HOST/neutron", `is to postgresql`},
		"a comment":        {"[database]\n#connection = mysql://reader:PW@HOST/neutron", `no connection is set`},
		"no bracket":       {"[database connection = mysql://reader:PW@HOST/neutron", `not an INI file`},
		"UTF-16":           {"\xff\xfe[\x00d\x00", `not UTF-8`},
	} {
		err := connect(t, expand(c.text))

		if c.refusal == "" {
			assert.NoError(t, err, name)
		} else if assert.Error(t, err, name) {
			assert.Regexp(t, c.refusal, err.Error(), name)
			assert.NotContains(t, err.Error(), "Tr0ub", name)
		}
	}

	assert.NoError(t, connect(t, expand(withURL("reader:wrong@HOST/neutron")), expand(withURL("reader:PW@HOST/neutron")), "[ovn]\n"))
	tripleO := withURL("bound:PW@HOST/neutron?read_default_file=/etc/my.cnf.d/tripleo.cnf&read_default_group=tripleo")
	path := testenv.WriteFile(t, dir+"/etc/neutron/neutron.conf", expand(tripleO))
	found, err := neutron.FindConfig([]string{dir + "/absent", path, server.ConfigFile})
	require.NoError(t, err)
	database, err := sqldb.Open(neutron.Setting{ConfigFiles: []string{found}})
	require.NoError(t, err)
	assert.Equal(t, expand("neutron at HOST, as bound, with TLS"), database.String())
	_, err = database.Read(t.Context())
	assert.NoError(t, err)
	if noIPv6 == nil {
		assert.NoError(t, connect(t, expand(withURL("reader:PW@[::1]:PORT/neutron"))))
	} else {
		t.Log("IPv6 is not tried:", noIPv6)
	}
}

func TestUnknownSchemaAndSilentServerAreErrors(t *testing.T) {
	t.Parallel()
	server := neutrontest.Start(t)
	server.Exec("DROP TABLE portforwardings, address_groups")
	require.NoError(t, read(t.Context(), server.Setting()), "Queens has neither")

	soon := func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
		defer cancel()
		return read(ctx, server.Setting())
	}
	thaw := server.Freeze()
	assert.ErrorContains(t, soon(), "no answer")
	thaw()
	locker, err := server.DB.Conn(t.Context())
	require.NoError(t, err)
	defer locker.Close()
	_, err = locker.ExecContext(t.Context(), "LOCK TABLES floatingips WRITE")
	require.NoError(t, err)
	assert.ErrorContains(t, soon(), "no answer")
	_, err = locker.ExecContext(t.Context(), "UNLOCK TABLES")
	require.NoError(t, err)

	server.Exec("DROP TABLE ovn_revision_numbers; ALTER TABLE ports DROP device_id")
	assert.ErrorContains(t, read(t.Context(), server.Setting()), "it lacks table ovn_revision_numbers, column ports.device_id")
	server.Kill()
	assert.ErrorContains(t, read(t.Context(), server.Setting()), "refused")
}
