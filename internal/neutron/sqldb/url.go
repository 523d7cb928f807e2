package sqldb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/pattern"
)

// connectTime is PyMySQL's own limit.
const connectTime = 10 * time.Second

// options are the arguments of PyMySQL's connection. No error may repeat a value that could be a part of a password.
type options map[string]string

var (
	// SQLAlchemy's URLs are not RFC 3986's: a password may hold any character unescaped.
	urlPattern = pattern.Lazy(`^[\w+]+://(?:([^:/]*)(?::(.*?))?@)?(?:\[([^/?@]+)\]|([^/:?@]*))(?::(\d*))?/([^?@]*)(?:\?([^@]*))?$`)
	// urlInDoubt could have its host after either @. A guess could send a part of the password to a stranger, or print it.
	urlInDoubt = pattern.Lazy(`@.*\?.*@`)
	urlScheme  = pattern.Lazy(`^(\w+)(?:\+\w+)?://`)
	urlEscape  = pattern.Lazy(`%[0-9a-fA-F]{2}`)
)

// unescape leaves a % that begins no escape, as Python does.
func unescape(text string) string {
	return urlEscape().ReplaceAllStringFunc(text, func(escape string) string {
		plain, _ := url.PathUnescape(escape) // the pattern allows only good ones
		return plain
	})
}

func (c config) options() (options, error) {
	if scheme := urlScheme().FindStringSubmatch(c.url); scheme != nil && scheme[1] != "mysql" && scheme[1] != "mariadb" {
		return nil, fmt.Errorf("the connection is to %s, and only MariaDB and MySQL can be read", scheme[1])
	}
	if urlInDoubt().MatchString(c.url) {
		return nil, errors.New("the connection has an @ in its password or its options; write that as %40")
	}
	part := urlPattern().FindStringSubmatch(c.url)
	if part == nil {
		return nil, errors.New("the connection is not of the form mysql+pymysql://USER:PASSWORD@HOST:PORT/DATABASE")
	}
	o := options{"user": unescape(part[1]), "password": unescape(part[2]), "host": part[3] + part[4], "port": part[5], "database": part[6]}
	for pair := range strings.SplitSeq(part[7]+"&"+c.parameters, "&") {
		if name, value, _ := strings.Cut(strings.ReplaceAll(pair, "+", " "), "="); value != "" {
			o[name] = unescape(value)
		}
	}
	o["password"], o["database"] = cmp.Or(o["password"], o["passwd"]), cmp.Or(o["database"], o["db"])
	return o, c.addDefaults(o)
}

// defaultNames are the names in a MySQL option file of the options that PyMySQL takes from there.
var defaultNames = map[string]string{
	"user": "user", "password": "password", "host": "host", "port": "port", "database": "database", "unix_socket": "socket",
	"bind_address": "bind-address", "ssl_ca": "ssl-ca", "ssl_capath": "ssl-capath", "ssl_cert": "ssl-cert", "ssl_key": "ssl-key",
}

// addDefaults passes over a file that does not exist, as PyMySQL does.
func (c config) addDefaults(o options) error {
	if o["read_default_file"] == "" && o["read_default_group"] == "" {
		return nil
	}
	file, err := readINI(c.onHost(cmp.Or(o["read_default_file"], "/etc/my.cnf")))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("read_default_file: %w", err)
	}
	group := file[strings.ToLower(cmp.Or(o["read_default_group"], "client"))]
	for option, name := range defaultNames {
		o[option] = cmp.Or(o[option], group[name], group[strings.ReplaceAll(name, "-", "_")])
	}
	return nil
}

func (c config) driverConfig() (*mysql.Config, error) {
	o, err := c.options()
	if err != nil {
		return nil, err
	}
	if o["database"] == "" {
		return nil, errors.New("the connection names no database")
	}
	host, port := cmp.Or(o["host"], "localhost"), cmp.Or(o["port"], "3306")
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return nil, errors.New("the connection's port is not a number up to 65535")
	}
	driver := mysql.NewConfig()
	driver.User, driver.Passwd, driver.DBName = cmp.Or(o["user"], "root"), o["password"], o["database"]
	driver.Net, driver.Addr = "tcp", net.JoinHostPort(host, port)
	driver.Timeout, driver.InterpolateParams, driver.Logger = connectTime, true, &mysql.NopLogger{}
	if o["unix_socket"] != "" {
		driver.Net, driver.Addr = "unix", o["unix_socket"]
	} else if o["bind_address"] != "" {
		driver.DialFunc, err = dialFrom(o["bind_address"])
	}
	if err == nil {
		driver.TLS, err = c.tlsConfig(o, host)
	}
	return driver, err
}

// dialFrom keeps a connection from leaving by a VIP that this controller happens to have. TripleO asks for that.
func dialFrom(text string) (func(context.Context, string, string) (net.Conn, error), error) {
	address, err := netip.ParseAddr(strings.Trim(text, "[]"))
	if err != nil {
		return nil, errors.New("the connection's bind-address is not an IP address")
	}
	dialer := net.Dialer{LocalAddr: net.TCPAddrFromAddrPort(netip.AddrPortFrom(address, 0))}
	return dialer.DialContext, nil
}
