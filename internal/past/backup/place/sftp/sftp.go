// Package sftp keeps a backup on an SSH server.
package sftp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place/filetree"
)

const (
	// sshd begins to drop connections when ten are logging in.
	maxConnections = 4
	// pkg/sftp reads a whole directory into memory, so what one call may receive is bounded.
	maxReceived = filetree.MaxDirectory * 256
)

// Open returns the place. It connects at the first call, and reads the key and
// known_hosts for each connection, so mending them needs no restart.
func Open(config place.Config) (place.Place, error) {
	if _, err := loadKeys(config.KeyFile); err != nil {
		return nil, err
	}
	s := &storage{config: config, calls: make(chan struct{}, maxConnections), idle: make(chan *connection, maxConnections)}
	return filetree.New(s), nil
}

type storage struct {
	config place.Config
	calls  chan struct{}
	idle   chan *connection
}

// Do gives each call a connection of its own, because closing that is the only
// way to interrupt pkg/sftp.
func (s *storage) Do(ctx context.Context, work func(filetree.Files) error) error {
	select {
	case s.calls <- struct{}{}:
		defer func() { <-s.calls }()
	case <-ctx.Done():
		return ctx.Err()
	}
	conn, err := s.connection(ctx)
	if err != nil {
		return err
	}
	err = conn.until(ctx, func() error { return work(files{conn.client, s.config.Path}) })
	s.idle <- conn
	if err != nil && conn.received.Load() > maxReceived {
		return place.ErrTooMany
	}
	return err
}

// connection tries an idle one first, so that a restart of the server fails no call.
func (s *storage) connection(ctx context.Context) (*connection, error) {
	for {
		select {
		case conn := <-s.idle:
			if conn.until(ctx, conn.ping) == nil {
				return conn, nil
			}
			conn.Close()
		default:
			return dial(ctx, s.config)
		}
	}
}

func (s *storage) Close() error {
	for {
		select {
		case conn := <-s.idle:
			conn.Close()
		default:
			return nil
		}
	}
}

func (s *storage) String() string { return s.config.String() }

type connection struct {
	net.Conn
	client   *sftp.Client
	received atomic.Int64
}

func dial(ctx context.Context, config place.Config) (*connection, error) {
	keys, err := loadKeys(config.KeyFile)
	if err != nil {
		return nil, err
	}
	check, algorithms, err := loadKnownHosts(config)
	if err != nil {
		return nil, err
	}
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", config.Address())
	if err != nil {
		return nil, fmt.Errorf("cannot reach the server: %w", err)
	}
	conn := &connection{Conn: socket}
	login := &ssh.ClientConfig{
		User:              config.User,
		Auth:              []ssh.AuthMethod{ssh.PublicKeys(keys...)},
		HostKeyCallback:   check,
		HostKeyAlgorithms: algorithms,
	}
	if err := conn.until(ctx, func() error { return conn.logIn(config, login) }); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func (c *connection) logIn(config place.Config, login *ssh.ClientConfig) error {
	session, channels, requests, err := ssh.NewClientConn(c, config.Address(), login)
	if mismatch, is := errors.AsType[*ssh.AlgorithmNegotiationError](err); is && mismatch.What == "host key" {
		return changedHostKey(config)
	} else if err != nil && strings.Contains(err.Error(), "unable to authenticate") {
		return fmt.Errorf("the server refuses the SSH key; add its public half to the authorized_keys of %s", config.User)
	} else if err != nil {
		return err
	}
	// Writes may arrive in any order, since a file gets its name only when it is whole.
	c.client, err = sftp.NewClient(ssh.NewClient(session, channels, requests), sftp.UseConcurrentWrites(true))
	if err != nil {
		return fmt.Errorf("the server does not start SFTP for %s: %w", config.User, err)
	}
	return nil
}

// until runs work, and closes the connection if the context ends first.
func (c *connection) until(ctx context.Context, work func() error) error {
	c.received.Store(0)
	stop := context.AfterFunc(ctx, func() { c.Close() })
	err := work()
	if !stop() {
		c.Close() // now, and not in the middle of the next call
	}
	return err
}

func (c *connection) ping() error {
	_, err := c.client.Getwd()
	return err
}

func (c *connection) Read(buffer []byte) (int, error) {
	n, err := c.Conn.Read(buffer)
	if c.received.Add(int64(n)) > maxReceived {
		return 0, place.ErrTooMany
	}
	return n, err
}
