// Package sockets carries the look-ups and the TCP of net to the host.
package sockets

import (
	"context"
	"fmt"
	"net"
	"os"
	"sync"
	"syscall"
	_ "unsafe" // for go:linkname

	"github.com/sinter-sdk/sinter/internal/abi"
	"github.com/sinter-sdk/sinter/internal/effects"
	"github.com/sinter-sdk/sinter/internal/stream"
	instance "github.com/sinter-sdk/sinter/internal/wasi_sockets_instance_network"
	names "github.com/sinter-sdk/sinter/internal/wasi_sockets_ip_name_lookup"
	wasi "github.com/sinter-sdk/sinter/internal/wasi_sockets_network"
	creating "github.com/sinter-sdk/sinter/internal/wasi_sockets_tcp_create_socket"
)

// The package net calls these, through _overlay/net.
var (
	//go:linkname dialHook net.sinterDial
	dialHook func(context.Context, *net.TCPAddr) (net.Conn, error)
	//go:linkname lookUpHook net.sinterLookUp
	lookUpHook func(context.Context, string) ([]net.IPAddr, error)
)

var network = sync.OnceValue(instance.InstanceNetwork)

func init() { dialHook, lookUpHook = dial, lookUp }

func lookUp(ctx context.Context, host string) (found []net.IPAddr, err error) {
	defer cutBy(&err)
	failure := func(code wasi.ErrorCode) error {
		if code == wasi.ErrorCodeNameUnresolvable || code == wasi.ErrorCodeInvalidArgument {
			return &net.DNSError{Name: host, Err: "no such host", IsNotFound: true}
		}
		return &net.DNSError{Name: host, Err: explain(code).Error(), UnwrapErr: explain(code)}
	}
	asked := names.ResolveAddresses(network(), host)
	if asked.Tag() == abi.ResultErr {
		return nil, failure(asked.Err())
	}
	defer asked.Ok().Drop()
	if err := stream.Await(new(sync.Mutex), func() (bool, error) { return stream.Ready(asked.Ok().Subscribe()), ctx.Err() }); err != nil {
		return nil, err
	}
	for {
		next := asked.Ok().ResolveNextAddress()
		if next.Tag() == abi.ResultErr {
			return nil, failure(next.Err())
		}
		if !next.Ok().IsSome() {
			return found, nil
		}
		found = append(found, net.IPAddr{IP: decodeAddress(next.Ok().Some())})
	}
}

func dial(ctx context.Context, remote *net.TCPAddr) (_ net.Conn, err error) {
	defer cutBy(&err)
	failure := func(cause error) error { return &net.OpError{Op: "dial", Net: "tcp", Addr: remote, Err: cause} }
	family, address := encodeAddress(remote)
	created := creating.CreateTcpSocket(family)
	if created.Tag() == abi.ResultErr {
		return nil, failure(explain(created.Err()))
	}
	socket := created.Ok()
	if started := socket.StartConnect(network(), address); started.Tag() == abi.ResultErr {
		socket.Drop()
		return nil, failure(explain(started.Err()))
	}
	if err := stream.Await(new(sync.Mutex), func() (bool, error) { return stream.Ready(socket.Subscribe()), ctx.Err() }); err != nil {
		socket.Drop()
		return nil, failure(err)
	}
	finished := socket.FinishConnect()
	if finished.Tag() == abi.ResultErr {
		socket.Drop()
		return nil, failure(explain(finished.Err()))
	}
	return newConn(&handles{socket: socket, input: finished.Ok().F0, output: finished.Ok().F1}, remote), nil
}

// cutBy is deferred.
func cutBy(err *error) {
	if *err != nil {
		effects.Cut()
	}
}

// explain says why no connection came about.
func explain(code wasi.ErrorCode) error {
	switch code {
	case wasi.ErrorCodeAccessDenied, wasi.ErrorCodePermanentResolverFailure:
		return fmt.Errorf("%w, as `allow.tcp` does not grant it%w", os.ErrPermission, effects.Refusal{})
	case wasi.ErrorCodeInvalidArgument:
		return syscall.EINVAL
	case wasi.ErrorCodeConnectionRefused:
		return fmt.Errorf("%w%w", syscall.ECONNREFUSED, effects.Transient)
	}
	return fmt.Errorf("%w (wasi:sockets error %d)%w", syscall.EHOSTUNREACH, code, effects.Transient)
}

func decodeAddress(address wasi.IpAddress) net.IP {
	if address.Tag() == wasi.IpAddressIpv4 {
		v4 := address.Ipv4()
		return net.IPv4(v4.F0, v4.F1, v4.F2, v4.F3)
	}
	var ip net.IP
	v6 := address.Ipv6()
	for _, group := range []uint16{v6.F0, v6.F1, v6.F2, v6.F3, v6.F4, v6.F5, v6.F6, v6.F7} {
		ip = append(ip, byte(group>>8), byte(group))
	}
	return ip
}

func encodeAddress(remote *net.TCPAddr) (wasi.IpAddressFamily, wasi.IpSocketAddress) {
	ip, port := remote.IP, uint16(remote.Port)
	// As everywhere in net, no host means this one.
	if len(ip) == 0 {
		ip = net.IPv4(127, 0, 0, 1)
	}
	if v4 := ip.To4(); v4 != nil {
		address := wasi.Ipv4Address{F0: v4[0], F1: v4[1], F2: v4[2], F3: v4[3]}
		return wasi.IpAddressFamilyIpv4, wasi.MakeIpSocketAddressIpv4(wasi.Ipv4SocketAddress{Port: port, Address: address})
	}
	at := func(group int) uint16 { return uint16(ip[2*group])<<8 | uint16(ip[2*group+1]) }
	address := wasi.Ipv6Address{F0: at(0), F1: at(1), F2: at(2), F3: at(3), F4: at(4), F5: at(5), F6: at(6), F7: at(7)}
	return wasi.IpAddressFamilyIpv6, wasi.MakeIpSocketAddressIpv6(wasi.Ipv6SocketAddress{Port: port, Address: address})
}
