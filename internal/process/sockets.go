package process

import (
	"encoding/binary"
	"encoding/hex"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
)

// Socket is a TCP socket.
type Socket struct {
	Local, Remote netip.AddrPort
	// Unacknowledged counts the bytes that the peer has not confirmed.
	Unacknowledged int
	// Retransmits counts the timeouts since the peer last confirmed anything.
	Retransmits int

	inode string
}

// The socket states of /proc/net/tcp.
const (
	established = "01"
	listening   = "0A"
)

// Established lists the TCP connections of this network namespace.
func Established() []Socket { return socketsIn(established) }

func socketsIn(state string) (sockets []Socket) {
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		text, _ := os.ReadFile(table) // tcp6 is absent without IPv6
		for line := range strings.Lines(string(text)) {
			if socket, ok := parseSocket(line, state); ok {
				sockets = append(sockets, socket)
			}
		}
	}
	return sockets
}

// Owned picks the process's own sockets.
func (id ID) Owned(sockets []Socket) []Socket {
	own := id.openFiles()
	return slices.DeleteFunc(slices.Clone(sockets), func(s Socket) bool { return own["socket:["+s.inode+"]"] == "" })
}

// ListensOn reports whether the process listens on a TCP port. Where /proc
// hides the process's files, it says yes.
func (id ID) ListensOn(port uint16) bool {
	return len(id.openFiles()) == 0 ||
		slices.ContainsFunc(id.Owned(socketsIn(listening)), func(s Socket) bool { return s.Local.Port() == port })
}

func parseSocket(line, state string) (Socket, bool) {
	fields := strings.Fields(line)
	if len(fields) < 10 || fields[3] != state {
		return Socket{}, false
	}
	sendQueue, _, _ := strings.Cut(fields[4], ":")
	return Socket{
		Local: parseEndpoint(fields[1]), Remote: parseEndpoint(fields[2]),
		Unacknowledged: parseHex(sendQueue), Retransmits: parseHex(fields[6]), inode: fields[9],
	}, true
}

// parseEndpoint reads "ADDRESS:PORT", where the address is printed as 32-bit
// words in the machine's byte order.
func parseEndpoint(text string) netip.AddrPort {
	address, port, _ := strings.Cut(text, ":")
	raw, _ := hex.DecodeString(address) // the kernel wrote it
	for i := 0; i+4 <= len(raw); i += 4 {
		binary.NativeEndian.PutUint32(raw[i:], binary.BigEndian.Uint32(raw[i:]))
	}
	addr, _ := netip.AddrFromSlice(raw)
	return netip.AddrPortFrom(addr.Unmap(), uint16(parseHex(port)))
}

func parseHex(text string) int {
	n, _ := strconv.ParseUint(text, 16, 32) // the kernel wrote it
	return int(n)
}
