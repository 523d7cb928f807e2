package place

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"os"
	"os/user"
	"path"
	"path/filepath"
	"strconv"
	"strings"
)

// Kind is a kind of place.
type Kind string

// The kinds.
const (
	Dir  Kind = "dir"
	S3   Kind = "s3"
	SFTP Kind = "sftp"
)

// Config says where a place is. It names files that hold secrets, and holds none.
type Config struct {
	// Parse fills these.
	Kind   Kind
	Path   string // the directory, or the prefix in a bucket; on SFTP a relative one is in the user's home
	Bucket string
	User   string
	Host   string
	Port   uint16 // 0 means 22

	// For S3. An empty one falls back on the variable beside it.
	Endpoint        string // AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL, or else Amazon
	Region          string // AWS_REGION, AWS_DEFAULT_REGION, or else the server is asked
	CAFile          string // AWS_CA_BUNDLE, or else the system's authorities
	CredentialsFile string // AWS_SHARED_CREDENTIALS_FILE, or else ~/.aws/credentials
	Profile         string // AWS_PROFILE, or else "default"

	// For SFTP. An empty one falls back on OpenSSH's usual files.
	KeyFile        string
	KnownHostsFile string
}

// No error repeats what was typed, since a mistyped URL can hold a secret anywhere.
var (
	errForm   = errors.New("a place is /DIR, file:///DIR, s3://BUCKET/PREFIX, sftp://USER@HOST:PORT/PATH or USER@HOST:PATH")
	errSecret = errors.New("the URL of a place may hold no password, key or query; use a credentials file for S3, and a key file for SFTP")
	errShell  = errors.New("no shell reads the name of a place, so it may have no $ and no leading ~; write the whole path")
	// ErrRelative refuses what would be another directory for each process.
	ErrRelative = errors.New("a directory that is a place must begin with /")
)

// Parse reads the location that an operator typed.
func Parse(text string) (Config, error) {
	beforeSlash, _, _ := strings.Cut(text, "/")
	switch {
	case text == "":
		return Config{}, errForm
	case strings.HasPrefix(text, "~") || strings.Contains(text, "$"):
		return Config{}, errShell
	case strings.Contains(text, "://"):
		return parseURL(text)
	case strings.Contains(beforeSlash, ":"):
		return parseSCP(text)
	case !filepath.IsAbs(text):
		return Config{}, ErrRelative
	}
	return Config{Kind: Dir, Path: filepath.Clean(text)}, nil
}

func parseURL(text string) (Config, error) {
	// A secret with a slash in it defeats url.Parse, so look at the text.
	_, rest, _ := strings.Cut(text, "://")
	login, _, hasLogin := strings.Cut(rest, "@")
	if strings.ContainsAny(text, "?#") || hasLogin && strings.Contains(login, ":") {
		return Config{}, errSecret
	}
	u, err := url.Parse(text)
	switch {
	case err != nil:
		return Config{}, errForm
	case u.User != nil && u.Scheme != "sftp":
		return Config{}, errSecret
	case u.Scheme == "file" && u.Host == "" && u.Path != "":
		return Config{Kind: Dir, Path: path.Clean(u.Path)}, nil
	case u.Scheme == "s3" && u.Host != "" && !strings.Contains(u.Host, ":"):
		return Config{Kind: S3, Bucket: u.Host, Path: path.Clean("/" + u.Path)[1:]}, nil
	case u.Scheme == "sftp" && u.User.Username() != "" && u.Hostname() != "":
		port, err := strconv.ParseUint(cmp.Or(u.Port(), "0"), 10, 16)
		if err != nil {
			return Config{}, errForm
		}
		return Config{Kind: SFTP, User: u.User.Username(), Host: u.Hostname(), Port: uint16(port), Path: remotePath(u.Path)}, nil
	}
	return Config{}, errForm
}

// parseSCP insists on the user, so that "s3:bucket" is not taken for a host.
func parseSCP(text string) (Config, error) {
	login, rest, _ := strings.Cut(text, "@")
	host, dir, hasDir := strings.Cut(rest, ":")
	if bracketed, is := strings.CutPrefix(rest, "["); is {
		host, dir, hasDir = strings.Cut(bracketed, "]:")
	}
	switch {
	case rest != "" && strings.Contains(login, ":"):
		return Config{}, errSecret
	case login == "" || host == "" || !hasDir || strings.Contains(host, "@"):
		return Config{}, errForm
	}
	return Config{Kind: SFTP, User: login, Host: host, Path: remotePath(dir)}, nil
}

// remotePath makes "~/dir" and "/~/dir" relative, as a session starts in the user's home.
func remotePath(dir string) string {
	if inHome, is := strings.CutPrefix(strings.TrimPrefix(dir, "/")+"/", "~/"); is {
		return path.Clean("./" + inHome)
	}
	return path.Clean(dir)
}

// Address returns the SFTP server's host and port.
func (c Config) Address() string {
	return net.JoinHostPort(c.Host, strconv.Itoa(int(cmp.Or(c.Port, 22))))
}

// String returns the location in a form that Parse reads.
func (c Config) String() string {
	u := url.URL{Scheme: string(c.Kind), Host: c.Bucket, Path: c.Path}
	switch c.Kind {
	case Dir:
		return c.Path
	case SFTP:
		u.User, u.Host = url.User(c.User), strings.TrimSuffix(c.Address(), ":22")
		if !path.IsAbs(c.Path) {
			u.Path = path.Join("/~", c.Path)
		}
	}
	return u.String()
}

// InHome returns the path of a file in the user's home. systemd sets no HOME for root's services.
func InHome(name string) string {
	home := os.Getenv("HOME")
	if current, err := user.Current(); home == "" && err == nil {
		home = current.HomeDir
	}
	return filepath.Join("/", home, name)
}
