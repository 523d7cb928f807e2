package process

import (
	"encoding/binary"
	"encoding/hex"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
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

// The layout of linux/inet_diag.h, from the start of a message's payload.
const (
	diagRequestSize, diagReplySize     = 56, 72
	diagID                             = 8 // in a request
	diagState, diagTimer, diagRetrans  = 1, 2, 3
	diagSendQueue                      = 60
	tcpEstablished, timerRetransmitted = 1, 1
)

// Lookup finds one established connection by its two ends. It costs the same
// however many sockets the host has, whereas Established reads them all. It
// also returns false where the kernel does not offer the lookup.
func Lookup(local, remote netip.AddrPort) (Socket, bool) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return Socket{}, false
	}
	defer unix.Close(fd)
	message := make([]byte, unix.NLMSG_HDRLEN+diagRequestSize, 512)
	binary.NativeEndian.PutUint32(message, uint32(len(message)))
	binary.NativeEndian.PutUint16(message[4:], unix.SOCK_DIAG_BY_FAMILY)
	binary.NativeEndian.PutUint16(message[6:], unix.NLM_F_REQUEST)
	request := message[unix.NLMSG_HDRLEN:]
	request[0], request[1] = unix.AF_INET, unix.IPPROTO_TCP
	if local.Addr().Is6() {
		request[0] = unix.AF_INET6
	}
	id := request[diagID:]
	binary.BigEndian.PutUint16(id, local.Port())
	binary.BigEndian.PutUint16(id[2:], remote.Port())
	copy(id[4:], local.Addr().AsSlice())
	copy(id[20:], remote.Addr().AsSlice())
	binary.NativeEndian.PutUint64(id[40:], ^uint64(0)) // no cookie
	// The kernel has answered by the time that the write returns.
	if _, err := unix.Write(fd, message); err != nil {
		return Socket{}, false
	}
	message = message[:cap(message)]
	n, err := unix.Read(fd, message)
	reply := message[unix.NLMSG_HDRLEN:]
	if err != nil || n < unix.NLMSG_HDRLEN+diagReplySize {
		return Socket{}, false
	}
	if binary.NativeEndian.Uint16(message[4:]) != unix.SOCK_DIAG_BY_FAMILY || reply[diagState] != tcpEstablished {
		return Socket{}, false
	}
	socket := Socket{Local: local, Remote: remote, Unacknowledged: int(binary.NativeEndian.Uint32(reply[diagSendQueue:]))}
	if reply[diagTimer] == timerRetransmitted {
		socket.Retransmits = int(reply[diagRetrans])
	}
	return socket, true
}
