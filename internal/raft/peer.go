package raft

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
)

const resolveTimeout = 3 * time.Second

// Peer is a node as an operator names it.
type Peer struct {
	// Host is an address or a name.
	Host string `json:"host"`
	// Protocol and Port are set if it was given as a remote.
	Protocol string `json:"protocol,omitzero"`
	Port     uint16 `json:"port,omitzero"`
}

// ParsePeers reads addresses, names and remotes, parted by commas or spaces.
func ParsePeers(text string) (peers []Peer, err error) {
	for _, word := range strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(",; \t\r\n\"'\u00a0", r) }) {
		peer, err := ParsePeer(word)
		if err != nil {
			return nil, err
		}
		peers = append(peers, peer)
	}
	return peers, nil
}

// ParsePeer reads HOST, HOST:PORT or tcp:HOST:PORT. An IPv6 address needs brackets only before a port.
func ParsePeer(text string) (peer Peer, err error) {
	rest := strings.ToLower(strings.Trim(text, " \t\r\n\"'"))
	if protocol, after, _ := strings.Cut(rest, ":"); protocol == "tcp" || protocol == "ssl" {
		peer.Protocol, rest = protocol, after
		if _, err := netip.ParseAddr(rest); err == nil && strings.Contains(rest, ":") {
			return peer, fmt.Errorf("%q is ambiguous: put the IPv6 address in brackets, as in tcp:[fd00::1]:6641", text)
		}
	}
	if host, port, err := net.SplitHostPort(rest); err == nil {
		if peer.Port, err = ParsePort(port); err != nil {
			return peer, fmt.Errorf("%q: %w", text, err)
		}
		rest = host
	} else if strings.HasPrefix(rest, "[") && strings.HasSuffix(rest, "]") {
		rest = rest[1 : len(rest)-1]
	}
	address, notAddress := netip.ParseAddr(rest)
	looksLikeName := strings.Trim(rest, "abcdefghijklmnopqrstuvwxyz0123456789._-") == "" && strings.Trim(rest, "0123456789.") != ""
	switch {
	case notAddress == nil && !address.IsUnspecified() && !address.IsMulticast() && address.Zone() == "":
		peer.Host = address.Unmap().String()
	case notAddress != nil && looksLikeName && rest[0] != '-':
		peer.Host = rest
	default:
		return peer, fmt.Errorf("%q is not one node's address, name, or tcp:HOST:PORT", text)
	}
	return peer, nil
}

// ParsePort reads a TCP port.
func ParsePort(text string) (uint16, error) {
	port, err := strconv.ParseUint(strings.TrimSpace(text), 10, 16)
	if err != nil || port == 0 {
		return 0, errors.New("want a port from 1 to 65535")
	}
	return uint16(port), nil
}

// Resolve returns the peer's address: like, if it has that one, and otherwise one of like's family if it can.
func (p Peer) Resolve(ctx context.Context, like netip.Addr) (netip.Addr, error) {
	if address, err := netip.ParseAddr(p.Host); err == nil {
		return address, nil
	}
	ctx, cancel := context.WithTimeout(ctx, resolveTimeout)
	defer cancel()
	found, err := net.DefaultResolver.LookupNetIP(ctx, "ip", p.Host)
	if err != nil {
		return netip.Addr{}, err
	}
	for i := range found {
		found[i] = found[i].Unmap()
	}
	if slices.Contains(found, like) {
		return like, nil
	}
	return found[max(slices.IndexFunc(found, func(a netip.Addr) bool { return a.Is6() == like.Is6() }), 0)], nil
}

// Name returns the peer's name, or "" if it was given by its address.
func (p Peer) Name() string {
	if _, err := netip.ParseAddr(p.Host); err == nil {
		return ""
	}
	return p.Host
}
