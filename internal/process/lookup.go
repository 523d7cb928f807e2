package process

import (
	"encoding/binary"
	"net/netip"

	"golang.org/x/sys/unix"
)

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
	if request[0], request[1] = unix.AF_INET, unix.IPPROTO_TCP; local.Addr().Is6() {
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
	if err != nil || n < unix.NLMSG_HDRLEN+diagReplySize || binary.NativeEndian.Uint16(message[4:]) != unix.SOCK_DIAG_BY_FAMILY || reply[diagState] != tcpEstablished {
		return Socket{}, false
	}
	socket := Socket{Local: local, Remote: remote, Unacknowledged: int(binary.NativeEndian.Uint32(reply[diagSendQueue:]))}
	if reply[diagTimer] == timerRetransmitted {
		socket.Retransmits = int(reply[diagRetrans])
	}
	return socket, true
}
