package net

import (
	"context"
	_ "unsafe" // for go:linkname
)

// The SDK sets these.
var (
	//go:linkname sinterDial
	sinterDial func(context.Context, *TCPAddr) (Conn, error)
	//go:linkname sinterLookUp
	sinterLookUp func(context.Context, string) ([]IPAddr, error)
)

func (sd *sysDialer) dialSingle(ctx context.Context, remote Addr) (Conn, error) {
	if address, ok := remote.(*TCPAddr); ok {
		return sinterDial(ctx, address)
	}
	return nil, &OpError{Op: "dial", Net: sd.network, Addr: remote, Err: UnknownNetworkError(sd.network)}
}

func (r *Resolver) lookupIP(ctx context.Context, _, host string) ([]IPAddr, error) {
	return sinterLookUp(ctx, host)
}

func (r *Resolver) lookupHost(ctx context.Context, host string) (texts []string, err error) {
	addresses, err := sinterLookUp(ctx, host)
	for _, address := range addresses {
		texts = append(texts, address.String())
	}
	return texts, err
}
