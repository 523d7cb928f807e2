package process

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// More of linux/inet_diag.h.
const (
	diagExtensions, diagStates      = 2, 4  // in a request
	diagPeerPort, diagPeer          = 6, 24 // in a reply
	diagFilter                      = 1     // a request's attribute
	diagInfo, diagTOS, diagClass    = 2, 5, 6
	diagSourceIs, diagConditionSize = 7, 12
	tcpListening                    = 10
	lastDataReceived                = int(unsafe.Offsetof(unix.TCPInfo{}.Last_data_recv))
	lastDataSent                    = int(unsafe.Offsetof(unix.TCPInfo{}.Last_data_sent))
	bytesAcknowledged               = int(unsafe.Offsetof(unix.TCPInfo{}.Bytes_acked))
)

// Peer is the other end of a connection that a listener has taken.
type Peer struct {
	// Silence is the time since it last sent data, and Unaddressed the time since it was last sent any.
	Silence, Unaddressed time.Duration
	// Written counts the bytes that the listener's process has given the kernel for it.
	Written uint64
	// Unacknowledged and Retransmits are as in Socket.
	Unacknowledged, Retransmits int
}

// Peers returns those of a listener, which may be on every address.
func Peers(listener netip.AddrPort) (map[netip.AddrPort]Peer, error) {
	replies, err := socketsAt(listener, tcpEstablished, diagInfo)
	if err != nil {
		return nil, err
	}
	peers := map[netip.AddrPort]Peer{}
	for _, reply := range replies {
		info := attributeIn(reply, diagInfo)
		if len(info) < bytesAcknowledged+8 {
			return nil, errors.New("the kernel does not say when a peer last sent data")
		}
		peer := Peer{
			Silence:        time.Duration(binary.NativeEndian.Uint32(info[lastDataReceived:])) * time.Millisecond,
			Unaddressed:    time.Duration(binary.NativeEndian.Uint32(info[lastDataSent:])) * time.Millisecond,
			Unacknowledged: int(binary.NativeEndian.Uint32(reply[diagSendQueue:])),
		}
		peer.Written = binary.NativeEndian.Uint64(info[bytesAcknowledged:]) + uint64(peer.Unacknowledged)
		if reply[diagTimer] == timerRetransmitted {
			peer.Retransmits = int(reply[diagRetrans])
		}
		address, _ := netip.AddrFromSlice(reply[diagPeer:][:listener.Addr().BitLen()/8])
		peers[netip.AddrPortFrom(address, binary.BigEndian.Uint16(reply[diagPeerPort:]))] = peer
	}
	return peers, nil
}

// Silences says for each peer of a listener how long ago it last sent data.
func Silences(listener netip.AddrPort) (map[netip.AddrPort]time.Duration, error) {
	peers, err := Peers(listener)
	silences := map[netip.AddrPort]time.Duration{}
	for address, peer := range peers {
		silences[address] = peer.Silence
	}
	return silences, err
}

// DSCP returns the code point with which a listener marks its packets, if it is open.
func DSCP(listener netip.AddrPort) (dscp int, found bool) {
	attribute := uint16(diagTOS)
	if listener.Addr().Is6() {
		attribute = diagClass
	}
	replies, _ := socketsAt(listener, tcpListening, attribute) // a failure finds none
	for _, reply := range replies {
		if value := attributeIn(reply, attribute); len(value) > 0 {
			return int(value[0] >> 2), true
		}
	}
	return 0, false
}

// socketsAt returns the kernel's description of each socket with one local end and state. It passes over all others.
func socketsAt(local netip.AddrPort, state int, attribute uint16) (replies [][]byte, err error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	if _, err := unix.Write(fd, requestForSockets(local, state, attribute)); err != nil {
		return nil, err
	}
	for {
		// The kernel has the next part ready by the time that a write or a read returns.
		buffer := make([]byte, 8<<10)
		n, err := unix.Read(fd, buffer)
		if err != nil {
			return nil, err
		}
		messages, err := syscall.ParseNetlinkMessage(buffer[:n])
		if err != nil {
			return nil, err
		}
		for _, message := range messages {
			// The last message holds an error number, or 0.
			if message.Header.Type == unix.NLMSG_DONE && binary.NativeEndian.Uint32(message.Data) == 0 {
				return replies, nil
			}
			if message.Header.Type != unix.SOCK_DIAG_BY_FAMILY || len(message.Data) < diagReplySize {
				return nil, errors.New("the kernel does not list TCP sockets over netlink")
			}
			replies = append(replies, message.Data)
		}
	}
}

func requestForSockets(listener netip.AddrPort, state int, attribute uint16) []byte {
	native, address := binary.NativeEndian, listener.Addr().AsSlice()
	family := byte(unix.AF_INET)
	if listener.Addr().Is6() {
		family = unix.AF_INET6
	}
	prefix := byte(listener.Addr().BitLen())
	if listener.Addr().IsUnspecified() {
		prefix = 0
	}
	// The filter has one step, which jumps to its end to accept and beyond that to reject.
	size := diagConditionSize + len(address)
	filter := native.AppendUint16([]byte{diagSourceIs, byte(size)}, uint16(size+4))
	filter = append(filter, family, prefix, 0, 0)
	filter = native.AppendUint32(filter, uint32(listener.Port()))
	filter = append(filter, address...)

	message := make([]byte, unix.NLMSG_HDRLEN+diagRequestSize)
	message = native.AppendUint16(message, uint16(unix.SizeofNlAttr+size))
	message = native.AppendUint16(message, diagFilter)
	message = append(message, filter...)
	native.PutUint32(message, uint32(len(message)))
	native.PutUint16(message[4:], unix.SOCK_DIAG_BY_FAMILY)
	native.PutUint16(message[6:], unix.NLM_F_REQUEST|unix.NLM_F_DUMP)
	request := message[unix.NLMSG_HDRLEN:]
	request[0], request[1], request[diagExtensions] = family, unix.IPPROTO_TCP, 1<<(attribute-1)
	native.PutUint32(request[diagStates:], 1<<state)
	return message
}

func attributeIn(reply []byte, wanted uint16) []byte {
	for rest := reply[diagReplySize:]; len(rest) >= unix.SizeofNlAttr; {
		size, kind := int(binary.NativeEndian.Uint16(rest)), binary.NativeEndian.Uint16(rest[2:])
		if size < unix.SizeofNlAttr || size > len(rest) {
			return nil
		}
		if kind == wanted {
			return rest[unix.SizeofNlAttr:size]
		}
		padded := (size + unix.NLA_ALIGNTO - 1) &^ (unix.NLA_ALIGNTO - 1)
		rest = rest[min(padded, len(rest)):]
	}
	return nil
}
